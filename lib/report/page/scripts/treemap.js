// Squarified tree maps (Bruls, Huizing and van Wijk), stretched so that tiles suit their labels.

const TILE_ASPECT = 2.2;

/** @typedef {{x: number, y: number, width: number, height: number}} Rectangle */

/**
 * @param {number[]} weights Best largest first.
 * @param {number} fullWidth
 * @param {number} fullHeight
 * @returns {Rectangle[]}
 */
function treemap(weights, fullWidth, fullHeight) {
  let [x, y, width, height] = [0, 0, fullWidth / TILE_ASPECT, fullHeight];
  const unit = (width * height) / sum(weights);
  const areas = weights.map((weight) => weight * unit);
  /** @type {Rectangle[]} */
  const tiles = [];
  while (tiles.length < areas.length) {
    const isColumn = width >= height;
    const side = isColumn ? height : width;
    const row = squarestRow(areas.slice(tiles.length), side);
    const depth = sum(row) / side;
    let along = 0;
    for (const area of row) {
      const length = area / depth;
      tiles.push(
        isColumn
          ? { x, y: y + along, width: depth, height: length }
          : { x: x + along, y, width: length, height: depth },
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return tiles.map((at) => ({ ...at, x: at.x * TILE_ASPECT, width: at.width * TILE_ASPECT }));
}

/**
 * The first of the areas, as many as make the squarest tiles along `side`.
 * @param {number[]} areas
 * @param {number} side
 */
function squarestRow(areas, side) {
  const worstAspect = (/** @type {number} */ count) => {
    const row = areas.slice(0, count);
    const square = (sum(row) / side) ** 2;
    return Math.max(...row.map((area) => Math.max(area / square, square / area)));
  };
  let count = 1;
  while (count < areas.length && worstAspect(count + 1) <= worstAspect(count)) ++count;
  return areas.slice(0, count);
}
