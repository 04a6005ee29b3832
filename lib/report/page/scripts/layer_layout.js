// Where boxes and edges go. dagre lays them out downwards, and a tall result is cut into columns.

/** @typedef {{x: number, y: number}} Point */
/**
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {Rectangle[]} places For each box.
 * @property {{points: Point[], label: Rectangle?}[]} routes For each link.
 */

// As graph.css has them.
const BOX_HEIGHT = 40;
const TAG_HEIGHT = 18;
const FRAME_HEAD = 22;
const LAYOUT_MARGIN = 14;

/** @param {{x: number, y: number, width: number, height: number}} centred @returns {Rectangle} */
function fromCentre({ x, y, width, height }) {
  return { x: x - width / 2, y: y - height / 2, width, height };
}

/**
 * @param {LayerBox[]} boxes
 * @param {Link[]} links
 * @param {(box: LayerBox) => {width: number, height: number}} sizeOf A closed one's.
 * @param {(link: Link) => number} labelWidthOf
 * @param {boolean} hasFrames If not, an open scope is only its name, above its first box.
 * @returns {Layout}
 */
function layOutDownwards(boxes, links, sizeOf, labelWidthOf, hasFrames) {
  // Names from a graph stay out of the library, which keeps its nodes in plain objects.
  const ids = new Map(boxes.map((box, i) => [box, `n${i}`]));
  const graph = new dagre.graphlib.Graph({ compound: true });
  graph.setGraph({ nodesep: 28, edgesep: 16, ranksep: 24 });
  for (const box of boxes) {
    const head = hasFrames ? {} : { width: 7.6 * box.label.length + 36, height: FRAME_HEAD };
    graph.setNode(ids.get(box), box.isOpen ? head : sizeOf(box));
    if (!box.parent?.parent) continue;
    if (hasFrames) graph.setParent(ids.get(box), ids.get(box.parent));
    else if (childBoxes(box.parent)[0] === box)
      graph.setEdge(ids.get(box.parent), ids.get(box), {});
  }
  for (const link of links) {
    const width = labelWidthOf(link);
    const label = width > 0 ? { width, height: TAG_HEIGHT, labelpos: "c" } : {};
    graph.setEdge(ids.get(link.source), ids.get(link.target), label);
  }
  // Boxes without edges would all stand in the first row. Each goes below the one before it.
  const linked = new Set(links.flatMap(({ source, target }) => [source, target]));
  const closed = boxes.filter((box) => !box.isOpen);
  closed.forEach((box, i) => {
    if (i > 0 && !linked.has(box)) graph.setEdge(ids.get(closed[i - 1]), ids.get(box), {});
  });
  dagre.layout(graph);

  const routes = links.map(({ source, target }) => {
    const edge = graph.edge(ids.get(source), ids.get(target));
    return { points: edge.points, label: edge.width ? fromCentre(edge) : null };
  });
  const places = boxes.map((box) => fromCentre(graph.node(ids.get(box))));
  const layout = { width: graph.graph().width, height: graph.graph().height, places, routes };
  return withHeads(
    layout,
    places.filter((_, i) => hasFrames && boxes[i].isOpen),
  );
}

/**
 * dagre leaves no room for a frame's name, so all that is below each frame's top moves down.
 * @param {Layout} layout
 * @param {Rectangle[]} frames
 * @returns {Layout}
 */
function withHeads({ width, height, places, routes }, frames) {
  const tops = [...new Set(frames.map(({ y }) => Math.round(y)))];
  const lower = (/** @type {number} */ y) =>
    y + (FRAME_HEAD - 6) * tops.filter((top) => top < y - 1).length;
  const moved = (/** @type {Rectangle} */ place) => ({
    ...place,
    y: lower(place.y),
    height: frames.includes(place) ? lower(place.y + place.height) - lower(place.y) : place.height,
  });
  return {
    width,
    height: lower(height),
    places: places.map(moved),
    routes: routes.map(({ points, label }) => ({
      points: points.map(({ x, y }) => ({ x, y: lower(y) })),
      label: label && moved(label),
    })),
  };
}

/**
 * Heights that no box or label reaches across, each with the number of edges that do.
 * @param {Layout} layout
 */
function possibleCuts({ places, routes }) {
  const solid = [...places, ...routes.flatMap(({ label }) => label ?? [])];
  const cuts = [];
  let bottom = -Infinity;
  for (const { y, height } of solid.sort((a, b) => a.y - b.y)) {
    if (bottom > -Infinity && y > bottom + 8) cuts.push((bottom + y) / 2 + 0.01);
    bottom = Math.max(bottom, y + height);
  }
  const crosses = (/** @type {Point[]} */ points, /** @type {number} */ y) =>
    points.some((point) => point.y < y) && points.some((point) => point.y > y);
  return cuts.map((y) => ({ y, edges: routes.filter(({ points }) => crosses(points, y)).length }));
}

/**
 * An edge across a cut runs below its column, up the gutter, and into the next from above.
 * @param {Layout} layout
 * @param {number[]} cuts In order.
 * @returns {Layout}
 */
function cutIntoColumns({ height, places, routes }, cuts) {
  const LANE = 6;
  const GUTTER = 56;
  const columnOf = (/** @type {number} */ y) => cuts.filter((cut) => cut < y).length;
  const tops = [0, ...cuts];
  const spans = tops.map(() => ({ left: Infinity, right: -Infinity }));
  const points = routes.flatMap((route) => route.points.map((at) => ({ ...at, width: 0 })));
  for (const { x, y, width } of [...places, ...routes.flatMap((r) => r.label ?? []), ...points]) {
    const span = spans[columnOf(y)];
    [span.left, span.right] = [Math.min(span.left, x), Math.max(span.right, x + width)];
  }
  const starts = [LAYOUT_MARGIN];
  for (const { left, right } of spans)
    starts.push(starts[starts.length - 1] + right - left + GUTTER);
  const margin = LAYOUT_MARGIN + (cuts.length > 0 ? 3 * LANE : 0);
  /** @type {<T extends Point>(at: T, column?: number) => T} */
  const shifted = (at, column = columnOf(at.y)) => ({
    ...at,
    x: at.x - spans[column].left + starts[column],
    y: at.y - tops[column] + margin + (column === 0 && cuts.length > 0 ? 12 : 0),
  });

  const lanes = cuts.map(() => 0);
  /** @type {(above: Point, below: Point, cut: number) => Point[]} */
  const detour = (above, below, cut) => {
    const lane = LANE * lanes[cut]++;
    const leaves = shifted({ x: above.x, y: cuts[cut] + 2 + lane }, cut);
    const enters = shifted({ x: below.x, y: cuts[cut] - 2 - lane }, cut + 1);
    const x = starts[cut + 1] - GUTTER / 2 - LANE + lane;
    return [leaves, { x, y: leaves.y }, { x, y: enters.y }, enters];
  };
  /** @type {(at: Point, i: number, all: Point[]) => Point[]} */
  const onTo = (at, i, all) => {
    const last = all[Math.max(i - 1, 0)];
    const [from, to] = [columnOf(last.y), columnOf(at.y)];
    if (from === to) return [shifted(at)];
    return [...(from < to ? detour(last, at, from) : detour(at, last, to).reverse()), shifted(at)];
  };
  const bottoms = [...cuts, height].map((y, column) => shifted({ x: 0, y }, column).y);
  return {
    width: starts[tops.length] - GUTTER + LAYOUT_MARGIN,
    height: Math.max(...bottoms) + margin,
    places: places.map((place) => shifted(place)),
    routes: routes.map(({ points: own, label }) => ({
      points: own.flatMap(onTo),
      label: label && shifted(label),
    })),
  };
}

/**
 * In as many columns as it takes to be about `height` tall, as far as `width` allows.
 * @param {Layout} layout
 * @param {number} width
 * @param {number} height
 */
function inColumns(layout, width, height) {
  const MOST_CUT_EDGES = 4;
  const possible = possibleCuts(layout).filter(({ edges }) => edges <= MOST_CUT_EDGES);
  const most = Math.min(Math.ceil(layout.height / height), 6);
  for (let count = most; count > 1 && possible.length > 0; --count) {
    const best = (/** @type {number} */ y) =>
      descending(possible, (cut) => -Math.abs(cut.y - y) - 70 * cut.edges)[0].y;
    const cuts = Array.from({ length: count - 1 }, (_, i) =>
      best((layout.height * (i + 1)) / count),
    );
    const result = cutIntoColumns(
      layout,
      [...new Set(cuts)].sort((a, b) => a - b),
    );
    if (result.width <= width && result.height < 0.85 * layout.height) return result;
  }
  return cutIntoColumns(layout, []);
}

/** With its corners rounded. @param {Point[]} points */
function roundedPath(points) {
  const RADIUS = 14;
  /** @type {(from: Point, to: Point) => string} */
  const towards = (from, to) => {
    const share = Math.min(0.5, RADIUS / (Math.hypot(to.x - from.x, to.y - from.y) || 1));
    return `${from.x + share * (to.x - from.x)},${from.y + share * (to.y - from.y)}`;
  };
  const parts = points.map((at, i) => {
    if (i === 0 || i === points.length - 1) return `${i === 0 ? "M" : "L"}${at.x},${at.y}`;
    return `L${towards(at, points[i - 1])}Q${at.x},${at.y} ${towards(at, points[i + 1])}`;
  });
  return parts.join("");
}
