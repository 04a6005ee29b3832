// Bars of bytes on one scale, each against its capacity.

const MOST_BARS = 16;

/**
 * @typedef {object} Bar
 * @property {Child[]} label
 * @property {[string, number][]} segments A class, and its bytes.
 * @property {Size?} size
 * @property {number?} capacity
 * @property {string} remark
 */

/** A host's capacity may be so large that it would flatten every bar. @param {Bar[]} bars */
function barScale(bars) {
  const lengths = bars.map((bar) => sum(bar.segments.map(([, bytes]) => bytes)));
  const capacities = bars.flatMap((bar) => bar.capacity ?? []);
  const [fullest] = descending(bars, ({ size, capacity }) =>
    capacity === null ? -1 : (size?.least ?? 0) / (capacity + 1),
  );
  const reach = Math.max(4 * Math.max(...lengths), fullest?.capacity ?? 0);
  return 1.01 * Math.max(1, ...lengths, ...capacities.filter((capacity) => capacity <= reach));
}

/** @param {Size?} size @param {number?} capacity */
function capacityRemark(size, capacity) {
  if (capacity === null) return "no capacity given";
  if (size === null || formatSize(size) === "unknown") return `of ${formatBytes(capacity)}`;
  if (size.least > capacity)
    return `${formatBytes(size.least - capacity)} over ${formatBytes(capacity)}`;
  const bound = size.most === size.least ? "" : "+";
  return `${formatPercent(size.least / (capacity || 1))}${bound} of ${formatBytes(capacity)}`;
}

/** @param {Bar[]} bars */
function barChart(bars) {
  const scale = barScale(bars);
  const width = (/** @type {number} */ bytes) => `width:${Math.min(100, (100 * bytes) / scale)}%`;
  const row = (/** @type {Bar} */ { label, segments, size, capacity, remark }) => {
    const room = capacity === null ? "" : capacity > scale ? "room beyond" : "room limit";
    const track = element(
      "div",
      { class: "track" },
      capacity !== null && element("b", { class: room, style: width(capacity) }),
      ...segments.map(
        ([kind, bytes]) => bytes > 0 && element("i", { class: kind, style: width(bytes) }),
      ),
    );
    const isOver = size !== null && capacity !== null && size.least > capacity;
    return element(
      "div",
      { class: isOver ? "bar over" : "bar" },
      element("div", { class: "label" }, ...label),
      track,
      element("b", { class: "number" }, formatSize(size)),
      element("span", { class: "remark" }, remark),
    );
  };
  return element("div", { class: "bars" }, ...bars.map(row));
}

/** With its legend, and a note if one is a lower bound. @param {Bar[]} bars @param {Key[]} keys */
function barFigure(bars, keys) {
  const hasCapacity = bars.some((bar) => bar.capacity !== null);
  const isPartial = bars.some(({ size }) => size !== null && size.most !== size.least);
  return [
    barChart(bars),
    legend([...keys, hasCapacity && ["limit", "Usable memory"]]),
    isPartial && note("+ marks a lower bound: the bar shows only the sizes that are known."),
  ];
}
