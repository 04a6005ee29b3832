// One tile of the map: a scope, with those inside it coloured by device.

// In square pixels. A tile must have room for its label.
const LEAST_TILE_AREA = 7600;
const LEAST_CELL_AREA = 1500;
const MOST_CELLS = 40;
// As map.css has them.
const TILE_HEAD = 22;
const TILE_GAP = 4;

/** @param {Rectangle} rectangle */
function position({ x, y, width, height }) {
  return `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
}

/**
 * Areas follow the sizes, but each has room.
 * @param {Scope[]} scopes
 * @param {number} width
 * @param {number} height
 */
function layOutTiles(scopes, width, height) {
  // Beside one large tile, a small one is a sliver as tall as the map.
  const readable = LEAST_TILE_AREA / (width * height);
  const leastShare = clamp(readable, 0.2 / scopes.length, 1 / scopes.length);
  let weights = scopes.map(sizeOfScope);
  // Raising the small ones raises the total, so this closes in on the floor.
  for (let round = 0; round < 20; ++round) {
    const floor = leastShare * sum(weights);
    weights = weights.map((weight) => Math.max(weight, floor));
  }
  return treemap(weights, width, height).map((place, i) => ({ scope: scopes[i], place }));
}

/** @param {Piece[]} pieces */
function stripes(pieces) {
  const kindOf = (/** @type {Piece} */ piece) =>
    deviceClass(piece.device) + (isMoved(piece) ? " moved" : "");
  const kinds = groupBy(pieces, kindOf).sort((a, b) => (a[0] < b[0] ? -1 : 1));
  const total = totalOf(pieces);
  return kinds.map(([kind, members]) => {
    const percent = (100 * totalOf(members)) / total;
    // A few bytes on a host would line every cell. One node elsewhere is still news.
    const isSlight = percent < 0.1 && total > pieces.length && !kind.includes("moved");
    return !isSlight && element("i", { class: kind, style: `flex-grow:${percent}` });
  });
}

/**
 * A child that is most of the scope would hide what is in it, so its own children take its place.
 * @param {Scope} scope
 * @param {number} most
 */
function innerScopes(scope, most) {
  let inner = childScopes(scope, most);
  for (let depth = 0; depth < 3; ++depth) {
    const [largest, ...others] = inner;
    if (largest.isGathered || largest.pieces.length <= 2) break;
    if (largest.size <= 2 * sizeOfAll(others)) break;
    const children = childScopes(largest, most).map((child) => ({
      ...child,
      label: `${largest.label}/${child.label}`,
    }));
    inner = largestFirst([...children, ...others]);
  }
  return inner;
}

/** @param {Scope} scope @param {number} width @param {number} height */
function cells(scope, width, height) {
  const most = Math.min(Math.floor((width * height) / LEAST_CELL_AREA), MOST_CELLS);
  const inner = most < 6 ? [scope] : innerScopes(scope, most);
  const places = treemap(inner.map(sizeOfScope), width, height);
  return inner.map(({ label, pieces }, i) => {
    const place = places[i];
    const fits = (/** @type {string} */ text) => place.width > 6.5 * text.length + 18;
    const text =
      inner.length > 1 && place.height > 28 && [label, label.replace(/.*\//, "…/")].find(fits);
    return element(
      "span",
      { class: "cell", style: position(place) },
      ...stripes(pieces),
      text && element("small", {}, text),
    );
  });
}

/** @param {Scope} scope @param {Measure} measure */
function describeScope({ pieces, size }, { label, format, spell }) {
  const totals = deviceTotals(pieces);
  const moved = totalOf(pieces.filter(isMoved));
  const movedText = moved > 0 ? `; ${format(moved)} moved` : "";
  if (pieces.length === 1) {
    const amount = label === "Nodes" ? "" : `, ${format(size)}`;
    return `${pieces[0].op}, ${deviceName(pieces[0].device)}${amount}${movedText}`;
  }
  const shares = totals
    .slice(0, 4)
    .map(([device, own]) => `${deviceName(device)} (${format(own)})`);
  if (totals.length > 4) shares.push(counted(totals.length - 4, "more device"));
  return `${spell(size)}: ${shares.join(", ")}${movedText}`;
}

/** @param {Scope} scope @param {Rectangle} place @param {Measure} measure */
function scopeTile(scope, place, measure) {
  const { label, pieces, size } = scope;
  const width = Math.max(place.width - TILE_GAP, 1);
  const height = Math.max(place.height - TILE_GAP, TILE_HEAD + 1);
  const moved = totalOf(pieces.filter(isMoved));
  const count = moved > 0 ? `${measure.format(moved)} moved` : measure.format(size);
  return element(
    "button",
    {
      type: "button",
      class: pieces.length === 1 ? "tile leaf" : "tile",
      style: position({ ...place, width, height }),
      tabindex: -1,
      "aria-label": `${label}, ${describeScope(scope, measure)}`,
    },
    element(
      "span",
      { class: "head" },
      element("b", {}, label),
      (pieces.length > 1 || measure.label !== "Nodes") &&
        width > 7.5 * (label.length + count.length) + 20 &&
        element("small", {}, count),
    ),
    element("span", { class: "cells" }, ...cells(scope, width, height - TILE_HEAD)),
  );
}
