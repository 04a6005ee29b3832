// One device's memory through a step, its largest tensors, and those at its peak.

/**
 * From 0, about `count` multiples of a round number.
 * @param {number} most
 * @param {number} count
 */
function roundTicks(most, count) {
  const power = 10 ** Math.floor(Math.log10(most / count));
  const stride = power * ([1, 2, 5].find((factor) => most / (power * factor) <= count) ?? 10);
  return Array.from({ length: Math.floor(most / stride) + 1 }, (_, i) => i * stride);
}

/** @param {number} most @returns {[number, string][]} */
function byteTicks(most) {
  const power = Math.floor(Math.log2(most) / 10);
  const unit = power === 0 ? "B" : `${"KMGTPE"[power - 1]}iB`;
  return roundTicks(most / 1024 ** power, 7).map((tick) => [
    tick * 1024 ** power,
    `${Number(tick.toFixed(1))} ${unit}`,
  ]);
}

/** @param {Timeline} timeline @param {DeviceMemory} memory @param {number} width */
function timelineChart(timeline, { parts, peak, capacity }, width) {
  const { device, moments, hasBlock } = timeline;
  const height = 270;
  const plot = { left: 78, right: width - 32, top: 22, bottom: height - 46 };
  const resident = peak.least - parts[3];
  const limit = capacity !== null && capacity <= 2 * peak.least ? capacity : null;
  const most = 1.04 * Math.max(peak.least, limit ?? 0, 5);
  const last = Math.max(moments[moments.length - 1][0], 1);
  // A model's handles and constants may be half of its kernels, and take nothing.
  const [busy] = moments.find(([, bytes]) => bytes > parts[3] / 1000) ?? [0];
  const from = busy > last / 5 ? Math.floor(busy - (last - busy) / 30 - 1) : 0;
  const x = (/** @type {number} */ at) =>
    plot.left + ((plot.right - plot.left) * Math.max(at - from, 0)) / (last - from);
  const y = (/** @type {number} */ bytes) =>
    plot.bottom - ((plot.bottom - plot.top) * bytes) / most;

  // A kernel lasts from its position to the next.
  const points = moments.map(([at, bytes]) => ({
    x: x(Math.min(at + 0.5, last)),
    y: y(resident + bytes),
  }));
  const start = x(moments[0][0]);
  const levels = moments.map(([at], i) => `H${x(at)}V${points[i].y}`);
  const line = `${start},${points[0].y}${levels.join("")}`;
  const first = moments.reduce((top, each, i) => (each[1] > moments[top][1] ? i : top), 0);
  const floor = y(resident);
  const tickCount = (Math.max(2, width / 130) * last) / (last - from);
  const xTicks = roundTicks(last, tickCount).filter((at) => Number.isInteger(at) && at >= from);
  const marks = [
    ...axes(
      plot,
      xTicks.map((at) => [x(at), formatCount(at)]),
      byteTicks(most).map(([bytes, label]) => [y(bytes), label]),
      "Kernels started",
    ),
    chartPath("area held", `M${plot.left},${floor}H${plot.right}V${plot.bottom}H${plot.left}`),
    chartPath("area activations", `M${start},${floor}L${line}V${floor}`),
    chartPath("line", `M${line}`),
    limit !== null && chartPath("ceiling", `M${plot.left},${y(limit)}H${plot.right}`),
    chartPath("now", `M${points[first].x},${points[first].y}V${plot.bottom}`),
    shape("circle", { class: "dot", cx: points[first].x, cy: points[first].y, r: 4 }),
  ];
  const describe = (/** @type {number} */ index) => {
    const [at, bytes, node] = moments[index];
    const least = resident + bytes;
    const size = formatSize({ least, most: peak.most === peak.least ? least : null });
    return [
      element("b", {}, index === first ? `Peak: ${size}` : size),
      ` at kernel ${formatCount(at)}`,
      node && ", ",
      node && nodeLink(node),
    ];
  };
  const title = `Memory of ${deviceName(device)} through the step`;
  return [
    legend([
      ["held", "Held throughout"],
      ["activations", "Activations"],
      limit !== null && ["ceiling", `Usable, ${formatBytes(limit)}`],
    ]),
    chartWithCursor({ title, width, height, marks, points, first, describe, byX: true }),
    hasBlock &&
      note(
        "XLA takes one block for all of a compiled call. The curve shows how much of that is in " +
          "use at each of its kernels, with a loop's body run once.",
      ),
    peak.most !== peak.least && note("Some sizes are unknown, so the curve is a lower bound."),
    ...lifetimeChart(timeline, x, plot, moments[first][0]),
  ];
}

/** @param {Block[][]} sections */
function peakTables(sections) {
  const content = (/** @type {string} */ text, /** @type {string=} */ column) => [
    column?.includes("tensors") ? nodeLink(text) : text,
  ];
  const blocks = sections.flat();
  const rendered = (/** @type {Block} */ block) =>
    element("div", {}, ...renderBlock(block, content));
  const tables = blocks.filter((block) => typeof block !== "string").map(rendered);
  // The first line names the node, as the chart has done.
  const lines = blocks.filter((block) => typeof block === "string").slice(1);
  return [
    element("h3", {}, "At the peak"),
    ...lines.map(rendered),
    element("div", { class: "beside wide-first" }, ...tables),
  ];
}

/** @param {HTMLElement} host */
function timelineView(host) {
  const devicePicker = element("span");
  const body = element("div");
  let redraw = () => {};
  const show = (/** @type {Step} */ step, /** @type {Timeline} */ timeline) => {
    const [memory] = step.devices.filter((each) => each.device === timeline.device);
    const omitted = counted(step.omittedTimelines, "more device");
    redraw = () =>
      setChildren(
        body,
        ...timelineChart(timeline, memory, host.clientWidth),
        ...peakTables(timeline.peak),
        step.omittedTimelines > 0 && note(`report.json has the timelines of ${omitted}.`),
      );
    redraw();
  };
  const draw = (/** @type {Step} */ step) => {
    const { timelines } = step;
    const choices = timelines.map(({ device }) => deviceName(device));
    const { label } = picker("Device", choices, (index) => show(step, timelines[index]));
    setChildren(devicePicker, timelines.length > 0 && label);
    if (timelines.length > 0) return show(step, timelines[0]);
    redraw = () => {};
    setChildren(body, note("This step makes no tensor whose size is known."));
  };
  host.append(element("div", { class: "controls" }, followStep(draw), devicePicker), body);
  onResize(host, () => redraw());
}
