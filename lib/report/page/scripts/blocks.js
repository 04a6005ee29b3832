// The lines and tables that the C++ words, as html.cc renders them.

/**
 * @param {Block} block
 * @param {(text: string, column?: string) => Child[]} content
 * @returns {HTMLElement[]}
 */
function renderBlock(block, content) {
  if (typeof block === "string") return [element("p", {}, ...content(block))];
  const { titles, rows, unlisted } = block;
  /** @type {(tag: "th" | "td", column: number, children: Child[]) => HTMLElement} */
  const cell = (tag, column, children) =>
    element(tag, titles[column].startsWith(">") ? { class: "number" } : {}, ...children);
  const head = titles.map((title, i) => cell("th", i, [title.replace(/^>/, "")]));
  const body = rows.map((row) => row.map((text, i) => cell("td", i, content(text, titles[i]))));
  const table = element("table", {}, ...[head, ...body].map((row) => element("tr", {}, ...row)));
  const box = element("div", { class: "table" }, table);
  return unlisted > 0 ? [box, note(`Not listed: ${formatCount(unlisted)} more.`)] : [box];
}
