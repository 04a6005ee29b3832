// What a box of layers shows, and what is said of it when it is pointed at.

const FATES = ["added", "changed", "moved"];

/** Null if one of them is. @param {(number | null)[]} numbers */
function knownSum(numbers) {
  return numbers.includes(null) ? null : sum(/** @type {number[]} */ (numbers));
}

/** @param {Size[]} sizes @returns {Size} */
function sizeSum(sizes) {
  return {
    least: sum(sizes.map(({ least }) => least)),
    most: knownSum(sizes.map(({ most }) => most)),
  };
}

/** @param {LayerBox} box */
function layersOf(box) {
  return box.layers.map((layer) => flow.layers[layer]);
}

/**
 * Those that compute, or else those of its variables. Each layer's busiest counts twice.
 * @param {LayerBox} box
 */
function boxDevices(box) {
  const layers = layersOf(box);
  const computing = layers.flatMap(({ devices }) => [...devices.slice(0, 1), ...devices]);
  return computing.length > 0 ? computing : layers.flatMap((layer) => layer.variableDevices);
}

/** @param {number[]} devices @returns {Child[]} */
function deviceList(devices) {
  const distinct = [...new Set(devices)].sort((a, b) => a - b);
  const chips = distinct.slice(0, 4).flatMap((device) => [deviceChip(device), " "]);
  return [...chips, distinct.length > 4 && `and ${formatCount(distinct.length - 4)} more`];
}

/** @param {LayerTransfer[]} transfers */
function bytesSent(transfers) {
  const size = formatSize(sizeSum(transfers.map((transfer) => transfer.size)));
  return size === "unknown" ? "unknown size" : size;
}

// A few flags and sizes are not worth a line, unless little else is sent.
const LEAST_TAGGED = Math.min(1024, sum(flow.transfers.map(({ size }) => size.least)) / 100);

/**
 * A line for each kind and direction, which names the far end.
 * @param {LayerTransfer[]} transfers
 */
function tagsOf(transfers) {
  // Within a layer, what leaves its busiest device is sent.
  const leaves = (/** @type {LayerTransfer} */ { kind, source, target, from }) =>
    source === target ? flow.layers[source].devices[0] === from : kind === "gradients";
  return groupBy(transfers, (each) => `${leaves(each) ? "out" : "in"} ${each.kind}`)
    .filter(([, own]) => (sizeSum(own.map(({ size }) => size)).most ?? Infinity) >= LEAST_TAGGED)
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([, own]) => {
      const [kind, isSent] = [own[0].kind, leaves(own[0])];
      const ends = [...new Set(own.map(({ from, to }) => (isSent ? to : from)))];
      const families = new Set(ends.map(deviceFamily));
      const name =
        ends.length === 1
          ? deviceName(ends[0])
          : counted(ends.length, families.size === 1 ? [...families][0] : "device");
      const what = kind === "data" ? "" : ` ${kind}`;
      const words = `${bytesSent(own)}${what} ${isSent ? "to" : "from"} `;
      return { words, name, kinds: [...new Set(ends.map(deviceClass))].slice(0, 3) };
    });
}

/** @param {Link} link */
function linkLabel({ transfers, isGradient }) {
  return transfers.length === 0 ? "" : bytesSent(transfers) + (isGradient ? " gradients" : "");
}

/** @param {LayerBox} box */
function boxSummary(box) {
  const layers = layersOf(box);
  const parameters = knownSum(layers.map((layer) => layer.parameters));
  const kind = layers.length > 1 ? counted(layers.length, "layer") : layers[0].type;
  const count =
    parameters === null ? "? params" : parameters > 0 && `${formatScaled(parameters)} params`;
  return [kind, count].filter(Boolean).join(" · ");
}

/** @param {LayerBox} box */
function boxFates(box) {
  const layers = layersOf(box);
  return FATES.flatMap((fate) => {
    const count = layers.filter(({ fates }) => fates.includes(fate)).length;
    if (count === 0) return [];
    const words = layers.length > 1 ? `${formatCount(count)} ${fate}` : fate;
    return element("span", { class: `fate is-${fate}` }, words);
  });
}

/** @param {LayerBox} box @param {LayerTransfer[]} transfers */
function boxSize(box, transfers) {
  const tags = tagsOf(transfers);
  const widths = [
    7.6 * box.label.length + 36,
    6.3 * boxSummary(box).length + 20,
    ...tags.map(({ words, name, kinds }) => 6.2 * (words + name).length + 13 * kinds.length + 18),
  ];
  return {
    width: clamp(Math.max(...widths), 140, 300),
    height: BOX_HEIGHT + TAG_HEIGHT * tags.length,
  };
}

/** @param {LayerBox} box @param {LayerTransfer[]} transfers @returns {Child[]} */
function boxContent(box, transfers) {
  const kinds = groupBy(boxDevices(box), deviceClass).sort(([a], [b]) => a.localeCompare(b));
  const fills = kinds.map(([kind, own]) =>
    element("i", { class: kind, style: `flex-grow:${own.length}` }),
  );
  const tags = tagsOf(transfers).map(({ words, name, kinds: ends }) =>
    element("span", { class: "tag" }, words, ...ends.map(swatch), name),
  );
  return [
    element(
      "span",
      { class: "face" },
      element("span", { class: "fills" }, ...fills),
      element("b", {}, box.label),
      element("small", {}, boxSummary(box)),
    ),
    ...tags,
    element("span", { class: "fates" }, ...boxFates(box)),
  ];
}

/** @param {LayerBox} box @returns {Child[]} */
function boxDetails(box) {
  const MOST_TRANSFERS = 4;
  const layers = layersOf(box);
  const inside = new Set(box.layers);
  /** @type {(value: number | null, format: (value: number) => string) => string} */
  const figure = (value, format) =>
    value === null ? "unknown" : value === 0 ? "none" : format(value);
  const bytes = (/** @type {Size[]} */ sizes) =>
    sizeSum(sizes).most === 0 ? "none" : formatSize(sizeSum(sizes));
  const output = flow.edges.findLast(
    ({ source, target, isGradient }) => !isGradient && inside.has(source) && !inside.has(target),
  );
  const figures = [
    ["Parameters", figure(knownSum(layers.map((layer) => layer.parameters)), formatCount)],
    ["Variables", bytes(layers.map((layer) => layer.variables))],
    ["Activations at the peak", bytes(layers.map((layer) => layer.activations))],
    ["Work", figure(knownSum(layers.map((layer) => layer.flops)), formatFlops)],
    ["Time", figure(knownSum(layers.map((layer) => layer.seconds)), formatSeconds)],
    ...(output?.shape ? [["Output", output.shape]] : []),
  ];
  const computing = layers.flatMap((layer) => layer.devices);
  const holding = layers.flatMap((layer) => layer.variableDevices);
  const own = flow.transfers.filter(
    ({ source, target }) => inside.has(source) || inside.has(target),
  );
  const routes = descending(
    groupBy(own, ({ kind, from, to }) => `${kind} ${from} ${to}`).map(([, alike]) => alike),
    (alike) => sizeSum(alike.map(({ size }) => size)).least,
  );
  const route = (/** @type {LayerTransfer[]} */ alike) =>
    element(
      "li",
      {},
      `${bytesSent(alike)} of ${alike[0].kind}: `,
      deviceChip(alike[0].from),
      " → ",
      deviceChip(alike[0].to),
    );
  return [
    element(
      "p",
      {},
      element("b", {}, box.path),
      layers.length > 1
        ? ` ${counted(layers.length, "layer")}`
        : layers[0].type && ` ${layers[0].type}`,
      ...(computing.length > 0 ? [" on ", ...deviceList(computing)] : [" "]),
      ...(new Set([...computing, ...holding]).size > new Set(computing).size
        ? ["with variables on ", ...deviceList(holding)]
        : []),
      ...boxFates(box),
    ),
    element(
      "dl",
      {},
      ...figures.map(([term, value]) =>
        element("div", {}, element("dt", {}, term), element("dd", {}, value)),
      ),
    ),
    element(
      "ul",
      { class: "legend" },
      ...routes.slice(0, MOST_TRANSFERS).map(route),
      routes.length > MOST_TRANSFERS &&
        element("li", {}, `and ${formatCount(routes.length - MOST_TRANSFERS)} more`),
    ),
  ];
}
