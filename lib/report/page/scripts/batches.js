// Memory against batch, with a line for each card. Both axes are logarithmic, so that cards of
// 13 and of 140 GiB can be told apart in one chart.

// Cards whose usable memory is within this factor share a line, at the least of them.
const ALIKE_CARDS = 1.08;
const LABEL_HEIGHT = 15;

/** @typedef {{names: string[], usable: number, isChosen: boolean}} CardLine */

/** Smallest first. @param {Batches} batches @returns {CardLine[]} */
function cardLines({ cards, given, usable, points }) {
  const isChosen = (/** @type {Batches["cards"][0]} */ card) =>
    card.usable === usable && given.includes(card.name);
  /** @type {CardLine[]} */
  const lines = [];
  for (const card of descending(cards, (each) => -each.usable)) {
    if (isChosen(card) || card.usable === 0) continue;
    const last = lines.at(-1);
    if (last && card.usable <= ALIKE_CARDS * last.usable) last.names.push(card.name);
    else lines.push({ names: [card.name], usable: card.usable, isChosen: false });
  }
  // A budget or a cluster file may give the device another size than its card has.
  const name = cards.find(isChosen)?.name ?? deviceName(points[points.length - 1].device);
  if (usable) lines.push({ names: [name], usable, isChosen: true });
  return lines.sort((a, b) => a.usable - b.usable);
}

/**
 * Moves labels apart, as little as it takes.
 * @param {number[]} wanted From the top down.
 * @param {number} top
 * @param {number} bottom
 */
function spreadLabels(wanted, top, bottom) {
  const heights = [...wanted];
  heights.forEach(
    (y, i) => (heights[i] = Math.max(y, i > 0 ? heights[i - 1] + LABEL_HEIGHT : top)),
  );
  for (let i = heights.length - 1, most = bottom; i >= 0; most = heights[i--] - LABEL_HEIGHT)
    heights[i] = Math.min(heights[i], most);
  return heights;
}

/** As many names as have room. @param {CardLine} line @param {number} characters */
function cardLabel({ names: cards, usable }, characters) {
  const size = characters > 24 ? `${formatBytes(usable)}  ` : "";
  const label = (/** @type {number} */ count) =>
    size +
    cards.slice(0, count).join(", ") +
    (count < cards.length ? ` +${cards.length - count}` : "");
  let count = cards.length;
  while (count > 1 && label(count).length > characters) --count;
  return label(count);
}

/**
 * Powers of two, no more than `count`.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 */
function powerTicks(low, high, count) {
  const [first, last] = [Math.ceil(Math.log2(low)), Math.floor(Math.log2(high))];
  const stride = Math.max(1, Math.ceil((last - first + 1) / count));
  return Array.from({ length: last - first + 1 }, (_, i) => first + i)
    .filter((power) => power % stride === 0)
    .map((power) => 2 ** power);
}

/** @param {Batches} batches @param {number} width */
function batchChart(batches, width) {
  const { points, current, usable } = batches;
  const height = 400;
  const labelWidth = width > 760 ? 310 : 128;
  const plot = { left: 62, right: width - labelWidth, top: 22, bottom: height - 46 };
  const lines = cardLines(batches).reverse();
  const sizes = [
    ...points.flatMap(({ peak, needed }) => [peak.least || needed, needed]),
    ...lines.map((line) => line.usable),
  ];
  const [low, high] = [Math.min(...sizes) / 1.3, Math.max(...sizes) * 1.1];
  const [first, last] = [points[0].batch, points[points.length - 1].batch];
  const x = (/** @type {number} */ batch) =>
    plot.left + ((plot.right - plot.left) * Math.log(batch / first)) / Math.log(last / first);
  const y = (/** @type {number} */ bytes) =>
    plot.bottom -
    ((plot.bottom - plot.top) * Math.log(Math.max(bytes, low) / low)) / Math.log(high / low);

  // Between two counts memory is close to a straight line, which these axes bend.
  const curve = (/** @type {(point: BatchPoint) => number} */ bytesOf) => {
    const between = points.slice(1).flatMap((to, i) =>
      Array.from({ length: 13 }, (_, part) => {
        const from = points[i];
        const batch = from.batch * (to.batch / from.batch) ** (part / 12);
        const share = (batch - from.batch) / (to.batch - from.batch);
        return `${x(batch)},${y(bytesOf(from) + share * (bytesOf(to) - bytesOf(from)))}`;
      }),
    );
    return `M${between.join("L")}`;
  };
  const labelHeights = spreadLabels(
    lines.map((line) => y(line.usable)),
    8,
    plot.bottom,
  );
  const card = (/** @type {CardLine} */ line, /** @type {number} */ i) =>
    shape(
      "g",
      { class: line.isChosen ? "card chosen" : "card" },
      shape("title", {}, `${line.names.join(", ")}: ${formatBytes(line.usable)} usable`),
      chartPath(
        "",
        `M${plot.left},${y(line.usable)}H${plot.right + 4}L${plot.right + 16},${labelHeights[i]}h4`,
      ),
      chartText(plot.right + 24, labelHeights[i] + 4, "", cardLabel(line, (labelWidth - 24) / 6.6)),
    );
  const places = points.map(({ batch, needed }) => ({ x: x(batch), y: y(needed) }));
  const now = points.findIndex(({ batch }) => batch === current);
  const hasPeaks = points.every(({ peak }) => peak.least > 0);
  const apart = (/** @type {[number, string][]} */ ticks, /** @type {[number, string]} */ tick) =>
    ticks.length > 0 && tick[0] - ticks[ticks.length - 1][0] < 8 * tick[1].length + 6
      ? ticks
      : [...ticks, tick];
  const marks = [
    ...axes(
      plot,
      points
        .map(({ batch }) => /** @type {[number, string]} */ ([x(batch), formatCount(batch)]))
        .reduce(apart, []),
      powerTicks(Math.max(low, 1), high, 8).map((bytes) => [
        y(bytes),
        formatBytes(bytes).replace(/\.0+ /, " "),
      ]),
      "Batch",
    ),
    ...lines.map(card),
    now >= 0 && chartPath("now", `M${places[now].x},${plot.top - 4}V${plot.bottom}`),
    now >= 0 && chartText(places[now].x, plot.top - 9, "middle strong", "this audit"),
    hasPeaks &&
      chartPath(
        "curve of-peak",
        curve(({ peak }) => peak.least),
      ),
    chartPath(
      "curve of-needed",
      curve(({ needed }) => needed),
    ),
    ...places.map((at) => shape("circle", { class: "count", cx: at.x, cy: at.y, r: 3.5 })),
  ];
  const describe = (/** @type {number} */ index) => {
    const { batch, device, peak, needed } = points[index];
    return [
      element("b", {}, `Batch ${formatCount(batch)}: `),
      deviceChip(device),
      ` needs ${formatBytes(needed)}, for a peak of ${formatSize(peak)}`,
      usable !== null && `; ${capacityRemark({ least: needed, most: needed }, usable)}`,
    ];
  };
  const title = "Memory against batch";
  return [
    legend([
      ["stroke of-needed", "Needed"],
      hasPeaks && ["stroke of-peak", "Peak"],
      Boolean(usable) && ["ceiling", "Usable in this audit"],
      batches.cards.length > 0 && ["stroke card", "Usable on other cards"],
    ]),
    chartWithCursor({
      title,
      width,
      height,
      marks,
      points: places,
      first: Math.max(now, 0),
      describe,
      byX: true,
    }),
  ];
}

/** @param {HTMLElement} host */
function batchView(host) {
  const batches = /** @type {Batches} */ (data.batches);
  const command = element("code", {}, "graphplace memory --gpu all");
  const hint = batches.cards.length > 0 ? [command, " finds each card's largest batch."] : [];
  const draw = () =>
    setChildren(
      host,
      ...batchChart(batches, host.clientWidth),
      element(
        "p",
        { class: "note" },
        "Each dot is a count of the whole step at that batch. Both axes are logarithmic. ",
        ...hint,
      ),
      batches.points.some(({ peak }) => peak.most !== peak.least) &&
        note("Some sizes are only bounded: the peak is the least, and what is needed the most."),
    );
  draw();
  onResize(host, draw);
}
