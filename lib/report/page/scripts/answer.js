// What `graphplace explain` says of a node, and in a diff what became of it.

/** @param {string} word */
function shellWord(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  // The page has control characters as escapes, which only this kind of quote turns back.
  if (/\\x[0-9a-f]{2}/.test(word)) return `$'${word.replace(/'|\\(?!x[0-9a-f]{2})/g, "\\$&")}'`;
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {Answers} answers @param {string} name */
function explainCommand({ arguments: [graph, ...flags] }, name) {
  const words = name.startsWith("-") ? [graph, ...flags, "--", name] : [graph, name, ...flags];
  // So that no line ends in the dashes of a flag.
  const shown = (/** @type {string} */ word) =>
    word.startsWith("--") ? element("span", { class: "chip" }, word) : word;
  return element(
    "pre",
    { class: "command" },
    "graphplace explain",
    ...words.flatMap((word) => [" ", shown(shellWord(word))]),
  );
}

/** @type {number[] | undefined} */
let mentionCounts;

/**
 * Where the node's mentions start.
 * @param {Answers} answers
 * @param {number} node
 */
function firstMention({ sections, chosen }, node) {
  const texts = (/** @type {Block} */ block) =>
    typeof block === "string" ? block : block.rows.flat();
  mentionCounts ??= sections.map(
    (blocks) => blocks.flatMap(texts).join("").split(MENTION).length - 1,
  );
  let count = 0;
  for (const column of chosen) for (let i = 0; i < node; ++i) count += mentionCounts[column[i]];
  return count;
}

/** @param {Answers} answers @param {number} node */
function explanation(answers, node) {
  let next = firstMention(answers, node);
  const mention = () => {
    const other = node + answers.mentions[next++];
    return other === node
      ? element("span", { class: "node" }, names[node])
      : nodeLink(names[other]);
  };
  const content = (/** @type {string} */ text) =>
    text.split(MENTION).flatMap((words, i) => (i === 0 ? [words] : [mention(), words]));
  const render = (/** @type {Block} */ block) => {
    const [, term, rest] =
      (typeof block === "string" && /^ {2}([a-z ]+:) +(.*)$/s.exec(block)) || [];
    if (!term) return renderBlock(block, content);
    const cells = [element("span", {}, `${term} `), element("span", {}, ...content(rest))];
    return [element("p", { class: "term" }, ...cells)];
  };
  const parts = answers.chosen.map((column) =>
    element("div", {}, ...answers.sections[column[node]].flatMap(render)),
  );
  return [
    element("div", { class: "explanation" }, ...parts),
    answers.arguments.length > 0 && note("For a plan that would move it, run:"),
    answers.arguments.length > 0 && explainCommand(answers, names[node]),
  ];
}

/** @param {Diff} diff @param {number} node */
function change(diff, node) {
  const [before, after] = [diff.before[node], data.nodes.device[node]];
  const what =
    before === ABSENT
      ? ["Added: ", deviceChip(after)]
      : after === ABSENT
        ? ["Removed. It was on ", deviceChip(before)]
        : hasMoved(node)
          ? ["Moved from ", deviceChip(before), " to ", deviceChip(after)]
          : ["Before and after: ", deviceChip(after)];
  return element(
    "div",
    { class: "change" },
    element("h3", { class: "node" }, names[node]),
    element("p", {}, ...what),
    hasMoved(node) && element("p", {}, `Cause: ${diff.causes[diff.cause[node]]}`),
    node in diff.oldNames && element("p", {}, `It was named '${diff.oldNames[node]}'.`),
  );
}

/** @param {number} node @returns {Child[]} */
function answerFor(node) {
  const { answers, diff } = data;
  const isExplained = answers && node < answers.chosen[0].length;
  return [
    diff && change(diff, node),
    ...(isExplained ? explanation(answers, node) : []),
    !answers && note("The new side is not a graph, so there is no more to explain."),
  ];
}
