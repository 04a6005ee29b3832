// Each replayed kernel against the most that its processor was seen to do.

const MOST_KERNEL_LABELS = 8;
const MOST_BANDWIDTH_BARS = 8;

/**
 * Around the values, with ticks at powers of ten and, if those are few, between.
 * @param {number[]} values
 * @param {number} from
 * @param {number} to
 */
function logAxis(values, from, to) {
  const low = Math.log10(Math.min(...values) / 1.6);
  const high = Math.log10(Math.max(...values) * 1.6);
  const at = (/** @type {number} */ value) =>
    from + ((to - from) * (Math.log10(value) - low)) / (high - low);
  const digits = Math.abs(to - from) / (high - low) > 110 ? [1, 2, 5] : [1];
  const rounds = Array.from({ length: Math.ceil(high - low) + 1 }, (_, i) => Math.floor(low) + i)
    .flatMap((power) => digits.map((digit) => Number(`${digit}e${power}`)))
    .filter((round) => round >= 10 ** low && round <= 10 ** high);
  /** @type {[number, string][]} */
  const ticks = rounds.map((round) => [at(round), round < 1 ? String(round) : formatCount(round)]);
  return { at, ticks, least: 10 ** low };
}

/** @param {Box} a @param {Box} b */
function overlap(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

/**
 * Names each op once, at its first point that has room beside or below it.
 * @param {{x: number, y: number, radius: number, kernel: Kernel}[]} points
 * @param {Box} plot
 * @param {(x: number) => number} roofAt
 */
function kernelLabels(points, plot, roofAt) {
  const taken = points.map(({ x, y, radius }) => ({
    left: x - radius,
    right: x + radius,
    top: y - radius,
    bottom: y + radius,
  }));
  const isFree = (/** @type {Box} */ box) =>
    box.left > plot.left &&
    box.right < plot.right &&
    box.bottom < plot.bottom &&
    box.top > roofAt(box.left) + 1 &&
    !taken.some((other) => overlap(box, other));
  /** @type {Map<string, Element>} */
  const labels = new Map();
  for (const { x, y, radius, kernel } of points) {
    if (labels.has(kernel.op) || labels.size === MOST_KERNEL_LABELS) continue;
    const width = 7 * kernel.op.length;
    const gap = radius + 6;
    const corners = [
      [x + gap, y - 7],
      [x - gap - width, y - 7],
      [x - width / 2, y + gap],
      [x, y + gap],
    ];
    const box = corners
      .map(([left, top]) => ({ left, top, right: left + width, bottom: top + 14 }))
      .find(isFree);
    if (!box) continue;
    taken.push(box);
    const text = chartText(box.left + width / 2, box.top + 11, "middle strong", kernel.op);
    labels.set(kernel.op, text);
  }
  return [...labels.values()];
}

/** @param {Kernel} kernel */
function describeKernel({ op, size, flops, bytes, ofRoof, ofStep }) {
  const figures = [
    flops ? `${formatGiga(flops)} GFLOP/s` : `${formatGiga(bytes)} GB/s`,
    ofRoof !== null && `${formatPercent(ofRoof)} of the roof`,
    `${formatPercent(ofStep)} of the step`,
  ];
  return [element("b", {}, op), ` ${size}: ${figures.filter(Boolean).join(", ")}`];
}

/** @param {Processor} processor @param {Kernel[]} kernels @param {number} width */
function rooflineChart({ name, bandwidth, roofs }, kernels, width) {
  const height = 320;
  const plot = { left: 56, right: width - 24, top: 26, bottom: height - 46 };
  const slope = (bandwidth ?? 0) / 1e9;
  const peaks = slope > 0 ? roofs.map((roof) => roof.flops / 1e9) : [];
  const rates = kernels.map((kernel) => Number(kernel.flops) / 1e9);
  const intensities = kernels.map((kernel) => Number(kernel.flops) / kernel.bytes);
  const knees = peaks.flatMap((peak) => [peak / 4, peak]);
  const x = logAxis([...intensities, ...knees.map((rate) => rate / slope)], plot.left, plot.right);
  const y = logAxis([...rates, ...knees], plot.bottom, plot.top);

  const start = Math.max(x.least, y.least / slope);
  const roofPath = (/** @type {number} */ peak) =>
    `M${x.at(start)},${y.at(start * slope)}L${x.at(peak / slope)},${y.at(peak)}H${plot.right}`;
  const top = Math.max(...peaks);
  const roofAt = (/** @type {number} */ at) => {
    if (peaks.length === 0) return plot.top;
    const fall = (y.at(1) - y.at(10)) / (x.at(10) - x.at(1));
    return y.at(top) + fall * Math.max(0, x.at(top / slope) - at);
  };
  const points = kernels.map((kernel, i) => ({
    x: x.at(intensities[i]),
    y: y.at(rates[i]),
    radius: 3.5 + 9 * Math.sqrt(kernel.ofStep),
    kernel,
  }));
  const marks = [
    ...axes(plot, x.ticks, y.ticks, "Operations for each byte moved"),
    chartText(0, 12, "", "GFLOP/s"),
    ...peaks.map((peak) => chartPath("roof", roofPath(peak))),
    ...points.map((point) =>
      shape("circle", { class: "kernel", cx: point.x, cy: point.y, r: point.radius }),
    ),
    ...kernelLabels(points, plot, roofAt),
  ];
  const ordered = [...points].sort((a, b) => a.x - b.x);
  const limits = roofs.map((roof) => `${formatGiga(roof.flops)} GFLOP/s in ${roof.dtype}`);
  return [
    legend([
      ["kernel", "A kernel, sized by its share of the step"],
      peaks.length > 0 && ["roof", `Roof: ${formatGiga(slope * 1e9)} GB/s, ${limits.join(", ")}`],
    ]),
    chartWithCursor({
      title: `Roofline of ${name}`,
      width,
      height,
      marks,
      points: ordered,
      first: ordered.indexOf(points[0]),
      describe: (index) => describeKernel(ordered[index].kernel),
    }),
  ];
}

/**
 * Their operations are not counted, so they have no place on the plot.
 * @param {Kernel[]} kernels
 * @param {number?} bandwidth
 */
function bandwidthBars(kernels, bandwidth) {
  const shown = kernels.slice(0, MOST_BANDWIDTH_BARS);
  const scale = Math.max(bandwidth ?? 0, ...shown.map((kernel) => kernel.bytes));
  const width = (/** @type {number} */ rate) => `width:${(100 * rate) / scale}%`;
  const row = (/** @type {Kernel} */ { op, size, bytes }) =>
    element(
      "div",
      { class: "rate" },
      element("span", { title: `${op} ${size}` }, op, " ", element("small", {}, size)),
      element("b", { class: "number" }, `${formatGiga(bytes)} GB/s`),
      element(
        "div",
        { class: "track" },
        bandwidth !== null && element("b", { class: "room limit", style: width(bandwidth) }),
        element("i", { class: "activations", style: width(bytes) }),
      ),
    );
  const roof = bandwidth === null ? "" : `, against ${formatGiga(bandwidth)} GB/s copying`;
  return [
    note(`Other kernels${roof}`),
    ...shown.map(row),
    shown.length < kernels.length && note(`The ${shown.length} longest of ${kernels.length}.`),
  ];
}

/** @param {HTMLElement} host */
function rooflineView(host) {
  const processors = (data.processors ?? []).filter((each) => each.kernels.length > 0);
  const add = (/** @type {Processor} */ processor) => {
    const { kernels, timed } = processor;
    const computing = kernels.filter((kernel) => kernel.flops);
    const moving = kernels.filter((kernel) => !kernel.flops);
    const plot = element("div");
    const bars =
      moving.length > 0 && element("div", {}, ...bandwidthBars(moving, processor.bandwidth));
    if (processors.length > 1) host.append(element("h3", {}, processor.name));
    host.append(element("div", { class: "beside wide-first" }, computing.length > 0 && plot, bars));
    if (computing.length > 0) plot.append(...rooflineChart(processor, computing, plot.clientWidth));
    else host.append(note("No matmul or convolution was timed, so there is no roofline plot."));
    if (kernels.length < timed)
      host.append(note(`The ${kernels.length} longest of ${counted(timed, "kernel")}.`));
  };
  const draw = () => {
    setChildren(host);
    processors.forEach(add);
  };
  draw();
  onResize(host, draw);
}
