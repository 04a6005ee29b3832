// What the timeline and the roofline share: axes, and a cursor over their points.

/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */

/** @param {number} x @param {number} y @param {string} kind @param {string} text */
function chartText(x, y, kind, text) {
  return shape("text", { x, y, class: kind }, text);
}

/** @param {string} kind @param {string} d */
function chartPath(kind, d) {
  return shape("path", { class: kind, d });
}

/**
 * @param {Box} plot
 * @param {[number, string][]} xTicks A position and its label.
 * @param {[number, string][]} yTicks
 * @param {string} xTitle
 */
function axes({ left, right, top, bottom }, xTicks, yTicks, xTitle) {
  return [
    ...yTicks.flatMap(([y, label]) => [
      chartPath("grid", `M${left},${y}H${right}`),
      chartText(left - 8, y + 4, "end", label),
    ]),
    ...xTicks.flatMap(([x, label]) => [
      chartPath("grid", `M${x},${top}V${bottom + 4}`),
      chartText(x, bottom + 18, "middle", label),
    ]),
    chartText((left + right) / 2, bottom + 38, "middle", xTitle),
  ];
}

/**
 * The pointer and the arrow keys move a ring from point to point, and a line below describes it.
 * @param {object} chart
 * @param {string} chart.title
 * @param {number} chart.width
 * @param {number} chart.height
 * @param {Child[]} chart.marks
 * @param {{x: number, y: number}[]} chart.points From left to right.
 * @param {number} chart.first
 * @param {(index: number) => Child[]} chart.describe
 * @param {boolean} [chart.byX] Whether the pointer's height is ignored.
 */
function chartWithCursor({ title, width, height, marks, points, first, describe, byX }) {
  const ring = shape("circle", { class: "cursor", r: 7 });
  const readout = element("p", { class: "readout", "aria-live": "polite" });
  let current = first;
  const moveTo = (/** @type {number} */ index) => {
    if (points.length === 0) return ring.remove();
    current = clamp(index, 0, points.length - 1);
    filled(ring, { cx: points[current].x, cy: points[current].y }, []);
    setChildren(readout, ...describe(current));
  };
  const pointermove = (/** @type {PointerEvent} */ event) => {
    const { left, top } = svg.getBoundingClientRect();
    const distances = points.map(({ x, y }) =>
      Math.hypot(left + x - event.clientX, byX ? 0 : top + y - event.clientY),
    );
    moveTo(distances.indexOf(Math.min(...distances)));
  };
  const keydown = keyHandler({
    ArrowLeft: () => moveTo(current - 1),
    ArrowRight: () => moveTo(current + 1),
    Home: () => moveTo(0),
    End: () => moveTo(points.length),
    Escape: () => moveTo(first),
  });
  const attributes = { width, height, tabindex: 0, role: "img", "aria-label": title };
  const svg = shape("svg", { ...attributes, pointermove, keydown }, ...marks, ring);
  moveTo(first);
  return element("figure", {}, svg, readout);
}
