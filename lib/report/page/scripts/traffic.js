// The bytes that each device sends to each other, as a shaded matrix.

const MOST_MATRIX_SIDE = 8;

/** @param {Step["transfers"]} transfers @param {"from" | "to"} end */
function busiestEnds(transfers, end) {
  const ends = groupBy(transfers, (each) => each[end]);
  const busiest = descending(ends, ([, own]) => sum(own.map(({ size }) => size.least)));
  const shown = busiest.slice(0, MOST_MATRIX_SIDE).map(([device]) => device);
  return { shown: shown.sort((a, b) => a - b), all: ends.length };
}

/** @param {Step["transfers"]} transfers */
function trafficMatrix(transfers) {
  const senders = busiestEnds(transfers, "from");
  const receivers = busiestEnds(transfers, "to");
  const sizes = new Map(transfers.map(({ from, to, size }) => [`${from} ${to}`, size]));
  const most = transfers.reduce((largest, { size }) => Math.max(largest, size.least), 1);
  const cell = (/** @type {number} */ from, /** @type {number} */ to) => {
    const size = sizes.get(`${from} ${to}`);
    if (!size) return element("td", { class: "none" }, from === to ? "" : "none");
    return element("td", { style: `--heat:${8 + (42 * size.least) / most}%` }, formatSize(size));
  };
  const heading = (/** @type {number} */ device) => element("th", {}, deviceChip(device));
  const table = element(
    "table",
    {},
    element("tr", {}, element("th", {}, "From ↓ to →"), ...receivers.shown.map(heading)),
    ...senders.shown.map((from) =>
      element("tr", {}, heading(from), ...receivers.shown.map((to) => cell(from, to))),
    ),
  );
  const ends = `${counted(senders.all, "sender")} and ${counted(receivers.all, "receiver")}`;
  return [
    element("div", { class: "matrix" }, table),
    Math.max(senders.all, receivers.all) > MOST_MATRIX_SIDE && note(`The busiest of ${ends}.`),
    transfers.some(({ size }) => size.most === null) && note("+ marks a lower bound."),
  ];
}

/** @param {HTMLElement} host */
function trafficView(host) {
  const body = element("div");
  const draw = (/** @type {Step} */ { transfers }) =>
    setChildren(body, ...(transfers.length > 0 ? trafficMatrix(transfers) : []));
  host.append(element("div", { class: "controls" }, followStep(draw)), body);
}
