// The lines and tables that the C++ words, as html.cc renders them.

/**
 * @param {Block} block
 * @param {(text: string, column?: string) => Child[]} content
 * @returns {HTMLElement[]}
 */
function renderBlock(block, content) {
  if (typeof block === "string") return [element("p", {}, ...content(block))];
  const { titles, rows, unlisted } = block;
  const cell = (
    /** @type {"th" | "td"} */ tag,
    /** @type {number} */ i,
    /** @type {Child[]} */ of,
  ) => element(tag, titles[i].startsWith(">") ? { class: "number" } : {}, ...of);
  const table = element(
    "table",
    {},
    element("tr", {}, ...titles.map((title, i) => cell("th", i, [title.replace(/^>/, "")]))),
    ...rows.map((row) =>
      element("tr", {}, ...row.map((text, i) => cell("td", i, content(text, titles[i])))),
    ),
  );
  const box = element("div", { class: "table" }, table);
  return unlisted > 0 ? [box, note(`Not listed: ${formatCount(unlisted)} more.`)] : [box];
}
