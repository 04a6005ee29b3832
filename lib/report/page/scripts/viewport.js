// A window on a drawing that may be larger than it. It pans by dragging or scrolling, and zooms.

// As graph.css has it.
const VIEWPORT_HEIGHT = 640;
// Below this, names are hard to read.
const READABLE_ZOOM = 0.78;

class Viewport {
  zoom = 1;
  size = { width: 1, height: 1 };
  /** @type {Point?} Where the pointer last was, while it is down. */
  grip = null;
  hasDragged = false;
  stage = element("div", { class: "stage" });
  frame = element("div", { class: "viewport", tabindex: -1 }, this.stage);

  constructor() {
    const { frame } = this;
    frame.addEventListener("pointerdown", (event) => {
      this.hasDragged = false;
      // A finger scrolls by itself.
      if (event.pointerType === "mouse" && event.button === 0)
        this.grip = { x: event.x, y: event.y };
    });
    addEventListener("pointerup", () => (this.grip = null));
    addEventListener("pointermove", (event) => this.drag(event));
    const swallow = (/** @type {MouseEvent} */ event) =>
      this.hasDragged && event.detail > 0 && event.stopPropagation();
    frame.addEventListener("click", swallow, { capture: true });
    frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    const keys = {
      "+": () => this.zoomBy(1.25),
      "=": () => this.zoomBy(1.25),
      "-": () => this.zoomBy(0.8),
      0: () => this.fit(0),
    };
    frame.addEventListener("keydown", keyHandler(keys));
  }

  buttons() {
    return [
      toolButton("−", () => this.zoomBy(0.8), "Zoom out"),
      toolButton("+", () => this.zoomBy(1.25), "Zoom in"),
      toolButton("Fit", () => this.fit(0)),
    ];
  }

  /** @param {{width: number, height: number}} size @param {Child[]} children */
  show(size, children) {
    this.size = size;
    const { style } = this.stage;
    [style.width, style.height] = [`${size.width}px`, `${size.height}px`];
    style.setProperty("--zoom-on-paper", String(Math.min(1, 800 / size.width, 1000 / size.height)));
    setChildren(this.stage, ...children);
  }

  /** The zoom at which all of it is seen. @param {{width: number, height: number}} size */
  zoomToFit({ width, height }) {
    return Math.min(1, (this.frame.offsetWidth - 20) / width, (VIEWPORT_HEIGHT - 4) / height);
  }

  /** @param {number} least */
  fit(least) {
    const zoom = Math.max(least, this.zoomToFit(this.size));
    // Its top left corner stays in view.
    this.zoomBy(zoom / this.zoom, this.frame.getBoundingClientRect());
  }

  /**
   * What is at `around`, or else in the middle, stays there.
   * @param {number} factor
   * @param {Point} [around]
   */
  zoomBy(factor, around) {
    const { frame, stage } = this;
    const { left, top, width, height } = frame.getBoundingClientRect();
    const { x, y } = around ?? { x: left + width / 2, y: top + height / 2 };
    const before = stage.getBoundingClientRect();
    const zoom = clamp(this.zoom * factor, 0.02, 2.5);
    const growth = zoom / this.zoom;
    stage.style.setProperty("--zoom", String((this.zoom = zoom)));
    const after = stage.getBoundingClientRect();
    frame.scrollBy(after.x + growth * (x - before.x) - x, after.y + growth * (y - before.y) - y);
  }

  /** Scrolls the frame, and not the page. @param {Element} target */
  reveal(target) {
    const [outer, inner] = [this.frame.getBoundingClientRect(), target.getBoundingClientRect()];
    this.frame.scrollBy(
      Math.min(Math.max(0, inner.right - outer.right + 30), inner.left - outer.left - 20),
      Math.min(Math.max(0, inner.bottom - outer.bottom + 30), inner.top - outer.top - 20),
    );
  }

  /** @param {PointerEvent} event */
  drag({ x, y }) {
    if (!this.grip) return;
    if (!this.hasDragged && Math.hypot(x - this.grip.x, y - this.grip.y) < 5) return;
    this.frame.scrollBy(this.grip.x - x, this.grip.y - y);
    [this.grip, this.hasDragged] = [{ x, y }, true];
  }

  /** A pinch on a touchpad comes with the control key too. @param {WheelEvent} event */
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 200), event);
  }
}
