// The graph by layers: which scopes are open, and drawing them.

// A layout of this many takes about a second.
const MOST_BOXES = 240;
const MOST_FIRST_BOXES = 40;
const MOST_FIRST_LABELS = 24;

/** @param {Link} link @param {Point[]} points */
function linkPath({ transfers, isGradient }, points) {
  const [before, end] = points.slice(-2);
  const angle = (180 / Math.PI) * Math.atan2(end.y - before.y, end.x - before.x);
  const kinds = ["link", transfers.length > 0 && "crossing", isGradient && "gradients"];
  return shape(
    "g",
    { class: kinds.filter(Boolean).join(" ") },
    chartPath("route", roundedPath(points)),
    shape("path", {
      d: "M0,0l-7,-3.5v7z",
      transform: `translate(${end.x},${end.y}) rotate(${angle})`,
    }),
  );
}

class LayerGraph {
  root = layerTree();
  viewport = new Viewport();
  keys = element("div");
  status = element("p", { class: "note", role: "status" });
  details = element("div", { class: "details", "aria-live": "polite" });
  /** @type {Map<LayerBox, HTMLElement>} In the order of the layers. */
  buttons = new Map();
  /** @type {LayerBox} */
  current = childBoxes(this.root)[0];
  /** @type {LayerBox?} */
  described = null;

  constructor() {
    const keydown = keyHandler({
      ArrowDown: () => this.step(1),
      ArrowRight: () => this.step(1),
      ArrowUp: () => this.step(-1),
      ArrowLeft: () => this.step(-1),
      Home: () => this.step(-Infinity),
      End: () => this.step(Infinity),
      Escape: () => this.closeAround(),
    });
    const pointerleave = () => this.describe(this.current);
    const attributes = { role: "group", "aria-label": "Layers", keydown, pointerleave };
    filled(this.viewport.frame, attributes, [this.viewport.stage]);
  }

  /** Opens what a diff changed, and then whole levels, while all of it can be read at once. */
  openToFit() {
    const fits = () => {
      const boxes = shownBoxes(this.root);
      if (boxes.length > MOST_FIRST_BOXES) return false;
      // Labels take room, and trying so many is slow.
      const { links } = linksBetween(boxes.filter((box) => !box.isOpen));
      if (links.filter(linkLabel).length > MOST_FIRST_LABELS) return false;
      return this.viewport.zoomToFit(this.arrange().layout) >= READABLE_ZOOM;
    };
    const hasNews = (/** @type {LayerBox} */ box) =>
      layersOf(box).some(({ fates }) => fates.length > 0);
    for (const isWanted of [hasNews, () => true]) {
      for (let level; (level = this.closedScopes().filter(isWanted)).length > 0; ) {
        const isAlone = shownBoxes(this.root).length === 1;
        for (const box of level) box.isOpen = true;
        if (isAlone || fits()) continue;
        for (const box of level) box.isOpen = false;
        break;
      }
    }
  }

  closedScopes() {
    return shownBoxes(this.root).filter((box) => !box.isOpen && box.layers.length > 1);
  }

  arrange() {
    const boxes = shownBoxes(this.root);
    const { links, tags, omitted } = linksBetween(boxes.filter((box) => !box.isOpen));
    const layOut = (/** @type {boolean} */ hasFrames) =>
      layOutDownwards(
        boxes,
        links,
        (box) => boxSize(box, tags.get(box) ?? []),
        (link) => (link.transfers.length > 0 ? 6.8 * linkLabel(link).length + 14 : 0),
        hasFrames,
      );
    let tall;
    try {
      tall = layOut(true);
    } catch {
      // dagre throws if it finds no one order for frames that many edges weave between.
      tall = layOut(false);
    }
    const width = (this.viewport.frame.offsetWidth - 20) / READABLE_ZOOM;
    return { boxes, links, tags, omitted, layout: inColumns(tall, width, VIEWPORT_HEIGHT - 110) };
  }

  /** @param {string} remark */
  draw(remark = "") {
    const { boxes, links, tags, omitted, layout } = this.arrange();
    const { width, height, places, routes } = layout;
    this.buttons = new Map(
      boxes.map((box, i) => [box, this.button(box, places[i], tags.get(box))]),
    );
    const frames = boxes.map(
      (box, i) => box.isOpen && element("div", { class: "scope", style: position(places[i]) }),
    );
    const paths = links.map((link, i) => linkPath(link, routes[i].points));
    const labels = routes.map(
      ({ label }, i) =>
        label && element("span", { class: "sent", style: position(label) }, linkLabel(links[i])),
    );
    const lines = shape("svg", { width, height, "aria-hidden": true }, ...paths);
    this.viewport.show(layout, [...frames, lines, ...this.buttons.values(), ...labels]);
    this.viewport.fit(READABLE_ZOOM);

    const devices = flow.layers.flatMap((layer) => [...layer.devices, ...layer.variableDevices]);
    const hasGradients = links.some((link) => link.isGradient);
    setChildren(
      this.keys,
      legend([
        ...deviceKeys([...new Set(devices)]).map(
          ([kind, label]) => /** @type {Key} */ ([kind, label]),
        ),
        flow.transfers.length > 0 && ["stroke crossing", "Between devices, each step"],
        hasGradients && ["stroke gradients", "Gradients"],
      ]),
    );
    setChildren(
      this.status,
      remark,
      omitted > 0 && ` Not drawn: ${counted(omitted, "more edge")}.`,
    );
    while (!this.buttons.has(this.current)) this.current = this.current.parent ?? boxes[0];
    this.choose(this.current);
    this.reveal(this.current);
  }

  /**
   * What a scope holds matters more than its name, which may be far from it.
   * @param {LayerBox} box
   */
  reveal(box) {
    this.viewport.reveal(/** @type {HTMLElement} */ (this.buttons.get(box)));
    if (box.isOpen) this.reveal(childBoxes(box)[0]);
  }

  /** @param {LayerBox} box @param {Rectangle} place @param {LayerTransfer[]} transfers */
  button(box, place, transfers = []) {
    const attributes = {
      type: "button",
      class: box.isOpen ? "scope-head" : "layer",
      style: position(box.isOpen ? { ...place, height: FRAME_HEAD } : place),
      "data-path": box.path,
      ...(box.layers.length > 1 && { "aria-expanded": Boolean(box.isOpen) }),
      click: () => (box.layers.length > 1 ? this.toggle(box) : this.choose(box)),
      focus: () => this.choose(box),
      // Not pointerenter, which also comes when a key moves boxes under a resting pointer.
      pointermove: () => this.describe(box),
    };
    const content = box.isOpen ? [element("b", {}, box.label)] : boxContent(box, transfers);
    return element("button", attributes, ...content);
  }

  /** @param {LayerBox} box */
  describe(box) {
    if (box !== this.described) setChildren(this.details, ...boxDetails(box));
    this.described = box;
  }

  /** Tab stops at this box only. @param {LayerBox} box */
  choose(box) {
    this.current = box;
    for (const [other, button] of this.buttons) button.tabIndex = other === box ? 0 : -1;
    this.describe(box);
  }

  /** @param {LayerBox} box */
  focus(box) {
    this.buttons.get(box)?.focus({ preventScroll: true });
    this.reveal(box);
  }

  /** @param {number} distance */
  step(distance) {
    const boxes = [...this.buttons.keys()];
    this.focus(boxes[clamp(boxes.indexOf(this.current) + distance, 0, boxes.length - 1)]);
  }

  /** @param {LayerBox} box */
  toggle(box) {
    box.isOpen = !box.isOpen;
    const isCrowded = shownBoxes(this.root).length > MOST_BOXES;
    if (isCrowded) {
      for (const other of shownBoxes(this.root)) other.isOpen = false;
      for (let outer = box; outer.parent; outer = outer.parent) outer.isOpen = true;
    }
    this.draw(isCrowded ? "The other scopes were closed to make room." : "");
    this.focus(box);
  }

  closeAround() {
    const box = this.current.isOpen ? this.current : this.current.parent;
    if (box?.parent) this.toggle(box);
  }

  openLevel() {
    let room = MOST_BOXES - shownBoxes(this.root).length;
    for (const box of this.closedScopes()) {
      box.isOpen = true;
      room -= shownBoxes(box).length;
      box.isOpen = room >= 0;
    }
    this.draw(
      room < 0 ? "Some scopes stay closed, as there are too many layers to draw at once." : "",
    );
  }

  closeAll() {
    const close = (/** @type {LayerBox} */ box) =>
      box.children?.forEach((child) => ((child.isOpen = false), close(child)));
    close(this.root);
    this.draw();
  }
}

/** @param {HTMLElement} host */
function layersView(host) {
  if (flow.layers.length === 0) return setChildren(host, note("The step has no layers."));
  const graph = new LayerGraph();
  const hasScopes = graph.closedScopes().length > 0;
  const tools = element(
    "div",
    { class: "tools" },
    hasScopes && toolButton("Open a level", () => graph.openLevel()),
    hasScopes && toolButton("Close all", () => graph.closeAll()),
    ...graph.viewport.buttons(),
  );
  host.append(
    element("div", { class: "controls" }, graph.keys, tools),
    graph.viewport.frame,
    graph.details,
    graph.status,
    element(
      "p",
      { class: "note hint" },
      "Click or Enter opens a scope, arrows move, Escape closes. " +
        "Drag to pan; +, − or Ctrl and the wheel zoom.",
    ),
  );
  graph.openToFit();
  graph.draw();
  onResize(host, () => graph.draw());
}
