// Layers as a tree of boxes: by their scopes, and where one has many by their names or their order.

// More siblings than this are bundled by their names, and then those that are left in ranges.
const FEW_SIBLINGS = 14;
const MOST_SIBLINGS = 32;

/**
 * @typedef {object} LayerBox
 * @property {string} label
 * @property {string} path Its whole name.
 * @property {number[]} layers All that it holds. With one, it does not open.
 * @property {() => LayerBox[]} [findChildren]
 * @property {LayerBox[]} [children] Once it has been opened.
 * @property {LayerBox} [parent]
 * @property {boolean} [isOpen]
 */

const flow = data.flow ?? { layers: [], edges: [], transfers: [] };

/**
 * The boxes of the layers whose names are the same up to `offset`.
 * @param {number[]} layers
 * @param {number} offset
 * @returns {LayerBox[]}
 */
function scopeBoxes(layers, offset) {
  const nameOf = (/** @type {number} */ layer) => flow.layers[layer].name;
  const split = (/** @type {number[]} */ members, /** @type {number} */ from) =>
    groupBy(members, (layer) => nextSegment(nameOf(layer), from) ?? layer);
  const boxes = split(layers, offset).map(([segment, members]) => {
    const name = nameOf(members[0]);
    if (members.length === 1) {
      const label = name.slice(offset) || (name === "" ? "(top level)" : "(its own ops)");
      return { label, path: name || label, layers: members };
    }
    // A scope with only one in it would be a box around a box.
    let from = offset + String(segment).length + 1;
    for (let inner; (inner = split(members, from)).length === 1; )
      from += String(inner[0][0]).length + 1;
    const path = name.slice(0, from - 1);
    const findChildren = () => scopeBoxes(members, from);
    return { label: path.slice(offset) || "(top level)", path, layers: members, findChildren };
  });
  return bundled(boxes, nameOf(layers[0]).slice(0, offset));
}

/**
 * Joins neighbours whose names start alike, as "conv2_block1_1_conv" and "conv2_block1_1_bn" do.
 * @param {LayerBox[]} boxes
 * @param {string} scope The start of their paths.
 * @returns {LayerBox[]}
 */
function bundled(boxes, scope) {
  if (boxes.length <= FEW_SIBLINGS) return boxes;
  /** @type {(label: string, parts: LayerBox[]) => LayerBox} */
  const join = (label, parts) => {
    if (parts.length === 1) return parts[0];
    const layers = parts.flatMap((part) => part.layers);
    return { label, path: scope + label, layers, findChildren: () => bundled(parts, scope) };
  };
  const stems = stemsOf(boxes.map(({ label }) => label));
  let run = 0;
  const runs = groupBy(boxes, (_, i) => (i > 0 && stems[i] === stems[i - 1] ? run : (run = i)));
  // A stem that comes back later is a kind of layer, as in "dense_4", and no part of the model.
  const isOfParts = runs.length > 1 && new Set(stems).size > 0.8 * runs.length;
  const parts = isOfParts ? runs.map(([first, own]) => join(`${stems[first]}_*`, own)) : boxes;
  if (parts.length <= MOST_SIBLINGS) return parts;

  const count = Math.min(FEW_SIBLINGS, Math.ceil(parts.length / FEW_SIBLINGS));
  return groupBy(parts, (_, i) => Math.floor((i * count) / parts.length)).map(([, own]) =>
    join(`${own[0].label} … ${own[own.length - 1].label}`, own),
  );
}

/** @param {LayerBox} box */
function childBoxes(box) {
  box.children ??= (box.findChildren?.() ?? []).map((child) => ({ ...child, parent: box }));
  return box.children;
}

/** @returns {LayerBox} */
function layerTree() {
  const linked = new Set([...flow.edges, ...flow.transfers].flatMap((e) => [e.source, e.target]));
  // Such as a scope of constants, or of control edges.
  const isIdle = (/** @type {Layer} */ { type, variables, activations, devices, seconds, fates }) =>
    !type &&
    variables.most === 0 &&
    activations.most === 0 &&
    fates.length === 0 &&
    (devices.length === 0 || seconds === 0);
  const all = [...flow.layers.keys()];
  const busy = all.filter((layer) => linked.has(layer) || !isIdle(flow.layers[layer]));
  const layers = busy.length > 0 ? busy : all;
  return { label: "", path: "", layers, isOpen: true, findChildren: () => scopeBoxes(layers, 0) };
}

/** Each open box comes before those in it. @param {LayerBox} box @returns {LayerBox[]} */
function shownBoxes(box) {
  return childBoxes(box).flatMap((child) => [child, ...(child.isOpen ? shownBoxes(child) : [])]);
}

/**
 * @typedef {object} Link
 * @property {LayerBox} source
 * @property {LayerBox} target
 * @property {boolean} isGradient
 * @property {LayerTransfer[]} transfers
 */

/**
 * The edges between closed boxes, and the transfers that no edge stands for.
 * @param {LayerBox[]} closed
 */
function linksBetween(closed) {
  const MOST_LINKS = 3 * closed.length + 20;
  const owner = new Int32Array(flow.layers.length);
  closed.forEach((box, i) => box.layers.forEach((layer) => (owner[layer] = i)));
  const keyOf = (/** @type {{source: number, target: number}} */ { source, target }) =>
    owner[source] * closed.length + owner[target];

  /** @type {Map<number, Link>} */
  const links = new Map();
  const crossing = flow.transfers.filter(({ kind }) => kind === "data");
  for (const edge of [...crossing, ...flow.edges]) {
    const [source, target] = [closed[owner[edge.source]], closed[owner[edge.target]]];
    if (source === target) continue;
    const link = links.get(keyOf(edge)) ?? { source, target, isGradient: true, transfers: [] };
    link.isGradient &&= "isGradient" in edge && edge.isGradient;
    links.set(keyOf(edge), link);
  }
  // Edges from every layer to an optimizer would bury the rest. Those from the ends of towers stay.
  const leadOn = new Set(
    [...links.values()].flatMap((link) => (link.isGradient ? [] : link.source)),
  );
  for (const [key, link] of links)
    if (link.isGradient && leadOn.has(link.source)) links.delete(key);
  // Those that cross devices came first, and so stay.
  const omitted = [...links.keys()].slice(MOST_LINKS);
  omitted.forEach((key) => links.delete(key));

  /** @type {Map<LayerBox, LayerTransfer[]>} */
  const tags = new Map(closed.map((box) => [box, []]));
  for (const transfer of flow.transfers) {
    const link = links.get(keyOf(transfer));
    const isOnLink = link && link.isGradient === (transfer.kind === "gradients");
    const box = closed[owner[transfer.kind === "gradients" ? transfer.source : transfer.target]];
    (isOnLink ? link.transfers : tags.get(box))?.push(transfer);
  }
  return { links: [...links.values()], tags, omitted: omitted.length };
}
