// What the map's areas can stand for: memory, time, or the number of nodes.

/**
 * @typedef {object} Piece What one node has on one device.
 * @property {string} path Its name, without call wrappers.
 * @property {string} op
 * @property {number} node The one that the search lists: itself, or its call.
 * @property {number} device
 * @property {number} value
 *
 * @typedef {object} Measure
 * @property {string} label
 * @property {string} meaning
 * @property {(value: number) => string} format
 * @property {(value: number) => string} spell With its unit.
 * @property {() => Piece[]} pieces
 */

/** Those that the page has figures for. The first is shown first. @returns {Measure[]} */
function mapMeasures() {
  const { nodes = data.nodes, listed, bytes, nanoseconds } = data.map ?? {};
  const paths = nodes === data.nodes ? names : wholeNames(nodes);
  /** @type {(node: number, device: number, value: number) => Piece} */
  const piece = (node, device, value) => {
    const op = nodes.ops[nodes.op[node]];
    return { path: paths[node], op, node: listed?.[node] ?? node, device, value };
  };
  /**
   * @param {string} label
   * @param {string} meaning
   * @param {Measure["format"]} format
   * @param {Amounts} [amounts]
   * @returns {Measure[]}
   */
  const weighed = (label, meaning, format, amounts) => {
    if (!amounts || amounts.node.length === 0) return [];
    const pieces = () =>
      amounts.node.map((node, i) => piece(node, amounts.device[i], amounts.value[i]));
    const whole = amounts.isExact ? meaning : `${meaning}, as far as sizes are known`;
    return [{ label, meaning: whole, format, spell: format, pieces }];
  };
  const count = {
    label: "Nodes",
    meaning: "the number of nodes",
    format: formatCount,
    spell: (/** @type {number} */ value) => counted(value, "node"),
    pieces: () =>
      nodes.device.flatMap((device, node) => (device === ABSENT ? [] : piece(node, device, 1))),
  };
  const weights = [
    ...weighed(
      "Memory",
      "variables, constants, inputs and the tensors at each device's peak",
      formatBytes,
      bytes,
    ),
    ...weighed(
      "Time",
      "the estimated time of kernels",
      (value) => formatSeconds(value / 1e9),
      nanoseconds,
    ),
  ];
  // A node that moved matters whatever it holds.
  return data.diff?.causes.length ? [count, ...weights] : [...weights, count];
}

/** @param {Piece[]} pieces */
function totalOf(pieces) {
  return pieces.reduce((total, { value }) => total + value, 0);
}

/** @param {Piece} piece */
function isMoved({ node }) {
  return hasMoved(node);
}
