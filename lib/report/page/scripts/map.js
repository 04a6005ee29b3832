// The map of name scopes, and moving about in it.

const MOST_TILES = 40;

/**
 * The nearest tile that lies that way and shares some of that side; `from` if there is none.
 * @param {Rectangle[]} places
 * @param {number} from
 * @param {"x" | "y"} axis
 * @param {1 | -1} sign
 */
function neighbour(places, from, axis, sign) {
  const spans = (/** @type {Rectangle} */ { x, y, width, height }) =>
    axis === "x" ? [x, x + width, y, y + height] : [y, y + height, x, x + width];
  const [start, end, low, high] = spans(places[from]);
  const sharedSides = places.map(spans).map(([otherStart, otherEnd, otherLow, otherHigh]) => {
    const touches = Math.abs(sign > 0 ? otherStart - end : otherEnd - start) < 1;
    return touches ? Math.min(high, otherHigh) - Math.max(low, otherLow) : 0;
  });
  const longest = Math.max(...sharedSides);
  return longest > 0 ? sharedSides.findIndex((side) => side > longest - 0.01) : from;
}

/** @param {number[]} nodes */
function mapLegend(nodes) {
  const counts = deviceCounts(nodes).sort((a, b) => a[0] - b[0]);
  /** @type {Key[]} */
  const entries = groupBy(counts, ([device]) => deviceClass(device)).map(([kind, alike]) => {
    const family = kind === "device-other" ? "other" : deviceFamily(alike[0][0]);
    const label =
      alike.length === 1 ? deviceName(alike[0][0]) : counted(alike.length, `${family} device`);
    return [kind, `${label} (${formatCount(sum(alike.map(([, count]) => count)))})`];
  });
  const moved = nodes.filter(hasMoved).length;
  if (moved > 0) entries.push(["device-other moved", `moved here (${formatCount(moved)})`]);
  return legend(entries);
}

class ScopeMap {
  /** @type {Scope[]} From the whole graph to the scope that is shown. */
  path = [];
  /** @type {{scope: Scope, place: Rectangle}[]} */
  tiles = [];
  current = 0;
  trail = element("nav", { class: "trail", "aria-label": "Enclosing scopes" });
  keys = element("div");
  readout = element("p", { class: "readout" });
  area = element("div", {
    class: "tiles",
    role: "group",
    "aria-label": "Name scopes",
    keydown: keyHandler({
      ArrowLeft: () => this.step("x", -1),
      ArrowRight: () => this.step("x", 1),
      ArrowUp: () => this.step("y", -1),
      ArrowDown: () => this.step("y", 1),
      Escape: () => this.goUpTo(this.path.length - 2),
      Backspace: () => this.goUpTo(this.path.length - 2),
    }),
  });

  /** @param {string} label @param {number[]} nodes */
  start(label, nodes) {
    this.path = [{ label, nodes, offset: 0 }];
    this.draw();
  }

  draw() {
    const scope = this.path[this.path.length - 1];
    const width = this.area.clientWidth + TILE_GAP;
    const height = this.area.clientHeight + TILE_GAP;
    const most = clamp(Math.floor((width * height) / LEAST_TILE_AREA / 1.8), 4, MOST_TILES);
    this.tiles = layOutTiles(childScopes(scope, most), width, height);
    const buttons = this.tiles.map(({ scope: child, place }, index) => {
      const button = scopeTile(child, place);
      button.addEventListener("click", () => this.open(child));
      button.addEventListener("pointerenter", () => this.describe(index));
      button.addEventListener("focus", () => this.makeCurrent(index));
      return button;
    });
    const crumbs = this.path.map(({ label }, depth) =>
      depth === this.path.length - 1
        ? element("b", { "aria-current": "location" }, label)
        : element("button", { type: "button", click: () => this.goUpTo(depth) }, label),
    );
    setChildren(this.area, ...buttons);
    setChildren(this.trail, ...crumbs);
    setChildren(this.keys, mapLegend(scope.nodes));
    if (buttons.length > 0) this.makeCurrent(0);
  }

  /** @param {number} index */
  describe(index) {
    const { scope } = this.tiles[index];
    setChildren(this.readout, element("b", {}, scope.label), ` ${describeScope(scope)}`);
  }

  /** Tab stops at one tile only. @param {number} index */
  makeCurrent(index) {
    this.current = index;
    selectAll(".tile", this.area).forEach((tile, i) => (tile.tabIndex = i === index ? 0 : -1));
    this.describe(index);
  }

  /** @param {number} index */
  focus(index) {
    selectAll(".tile", this.area)[index].focus({ preventScroll: true });
  }

  /** @param {"x" | "y"} axis @param {1 | -1} sign */
  step(axis, sign) {
    const places = this.tiles.map((tile) => tile.place);
    this.focus(neighbour(places, this.current, axis, sign));
  }

  /** @param {Scope} scope */
  open(scope) {
    if (scope.nodes.length === 1) return search.open(names[scope.nodes[0]]);
    this.path.push(scope);
    this.draw();
    this.focus(0);
  }

  /** @param {number} depth */
  goUpTo(depth) {
    if (depth < 0) return;
    const [left] = this.path.splice(depth + 1);
    this.draw();
    const cameFrom = this.tiles.findIndex(({ scope }) => scope.nodes.includes(left.nodes[0]));
    this.focus(Math.max(0, cameFrom));
  }
}

/** @param {HTMLElement} host */
function mapView(host) {
  const all = [...names.keys()].filter((node) => data.nodes.device[node] !== ABSENT);
  const map = new ScopeMap();
  const subsets = [
    { label: "All nodes", nodes: all },
    { label: "Moved nodes", nodes: all.filter(hasMoved) },
    { label: "Unplaced nodes", nodes: all.filter((node) => data.nodes.device[node] === UNPLACED) },
  ].filter(({ nodes }, i) => i === 0 || nodes.length > 0);
  const show = (/** @type {number} */ i) => map.start(subsets[i].label, subsets[i].nodes);
  const choices = subsets.map((subset) => subset.label);
  const { label } = picker("Show", choices, show);
  setChildren(
    host,
    element("div", { class: "controls" }, map.trail, subsets.length > 1 && label),
    map.keys,
    map.area,
    map.readout,
    note(
      "Area follows the number of nodes, with small scopes enlarged. " +
        "Click or Enter opens a tile, arrows move, Escape goes up.",
    ),
  );
  show(0);
  onResize(host, () => map.draw());
}
