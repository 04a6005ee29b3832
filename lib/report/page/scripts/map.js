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

/** @param {Piece[]} pieces @param {Measure} measure */
function mapLegend(pieces, { format }) {
  const totals = new Map(deviceTotals(pieces).map(([device, total]) => [device, total]));
  /** @type {Key[]} */
  const entries = deviceKeys([...totals.keys()]).map(([kind, label, alike]) => [
    kind,
    `${label} (${format(sum(alike.map((device) => totals.get(device) ?? 0)))})`,
  ]);
  const moved = totalOf(pieces.filter(isMoved));
  if (moved > 0) entries.push(["device-other moved", `moved here (${format(moved)})`]);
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

  /** @param {Measure} measure */
  constructor(measure) {
    this.measure = measure;
  }

  /** @param {string} label @param {Piece[]} pieces @param {Measure} measure */
  start(label, pieces, measure) {
    this.measure = measure;
    this.path = [{ label, pieces, size: totalOf(pieces), offset: 0 }];
    this.draw();
  }

  draw() {
    const scope = this.path[this.path.length - 1];
    const width = this.area.clientWidth + TILE_GAP;
    const height = this.area.clientHeight + TILE_GAP;
    const most = clamp(Math.floor((width * height) / LEAST_TILE_AREA / 1.8), 4, MOST_TILES);
    this.tiles = layOutTiles(childScopes(scope, most), width, height);
    const buttons = this.tiles.map(({ scope: child, place }, index) => {
      const button = scopeTile(child, place, this.measure);
      button.addEventListener("click", () => this.open(child));
      button.addEventListener("pointermove", () => this.describe(index));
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
    setChildren(this.keys, mapLegend(scope.pieces, this.measure));
    if (buttons.length > 0) this.makeCurrent(0);
    else setChildren(this.readout, "None of these nodes has any.");
  }

  /** @param {number} index */
  describe(index) {
    const { scope } = this.tiles[index];
    const words = describeScope(scope, this.measure);
    setChildren(this.readout, element("b", {}, scope.label), ` ${words}`);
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
    if (scope.pieces.length === 1) return search.open(names[scope.pieces[0].node]);
    this.path.push(scope);
    this.draw();
    this.focus(0);
  }

  /** @param {number} depth */
  goUpTo(depth) {
    if (depth < 0) return;
    const [left] = this.path.splice(depth + 1);
    this.draw();
    const cameFrom = this.tiles.findIndex(({ scope }) => scope.pieces.includes(left.pieces[0]));
    this.focus(Math.max(0, cameFrom));
  }
}

/** @param {HTMLElement} host */
function mapView(host) {
  const measures = mapMeasures();
  const map = new ScopeMap(measures[0]);
  /** @type {[string, (node: number) => boolean][]} */
  const kinds = [
    ["All nodes", () => true],
    ["Moved nodes", hasMoved],
    ["Unplaced nodes", (node) => data.nodes.device[node] === UNPLACED],
  ];
  const subsets = kinds.filter(([, has], i) => i === 0 || names.some((_, node) => has(node)));
  const meaning = note("");
  const show = () => {
    const measure = measures[sizes.select.selectedIndex];
    const [label, has] = subsets[shown.select.selectedIndex];
    map.start(
      label,
      measure.pieces().filter(({ node }) => has(node)),
      measure,
    );
    meaning.textContent =
      `Area follows ${measure.meaning}, with small scopes enlarged. ` +
      "Call wrappers are folded away, and gradients lie with their scopes. " +
      "Click or Enter opens a tile, arrows move, Escape goes up.";
  };
  const sizes = picker(
    "Size by",
    measures.map(({ label }) => label),
    show,
  );
  const shown = picker(
    "Show",
    subsets.map(([label]) => label),
    show,
  );
  const pickers = [subsets.length > 1 && shown.label, measures.length > 1 && sizes.label];
  setChildren(
    host,
    element("div", { class: "controls" }, map.trail, ...pickers),
    map.keys,
    map.area,
    map.readout,
    meaning,
  );
  show();
  onResize(host, () => map.draw());
}
