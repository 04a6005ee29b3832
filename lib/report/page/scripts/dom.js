// Making elements. Strings only ever become text nodes, so names from a graph stay text.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {[string, string]} Key A swatch's class, and what it stands for. */
/** @typedef {Record<string, any>} Attributes A function listens for the event of its name. */

/**
 * @template {Element} T
 * @param {T} target
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(target, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") target.addEventListener(name, value);
    else target.setAttribute(name, value);
  }
  setChildren(target, ...children);
  return target;
}

/** @param {Element} target @param {Child[]} children */
function setChildren(target, ...children) {
  target.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} selector @param {ParentNode} within */
function selectAll(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** @param {string} text */
function note(text) {
  return element("p", { class: "note" }, text);
}

/** search.js opens the answer when one is clicked. @param {string} name */
function nodeLink(name) {
  return element("a", { class: "node", href: "#search" }, name);
}

/**
 * @param {string} label
 * @param {string[]} choices
 * @param {(index: number) => void} onChoice
 */
function picker(label, choices, onChoice) {
  const options = choices.map((choice) => element("option", {}, choice));
  const select = element("select", { change: () => onChoice(select.selectedIndex) }, ...options);
  return { select, label: element("label", { class: "picker" }, label, select) };
}

/** @param {string} text @param {() => void} click @param {string} label */
function toolButton(text, click, label = text) {
  return element("button", { type: "button", class: "tool", "aria-label": label, click }, text);
}

/** @param {(Key | false)[]} keys */
function legend(keys) {
  const item = (/** @type {Key | false} */ key) => key && element("li", {}, swatch(key[0]), key[1]);
  return element("ul", { class: "legend" }, ...keys.map(item));
}

/** @param {string} kind */
function swatch(kind) {
  return element("i", { class: `swatch ${kind}` });
}

/**
 * Calls `draw` whenever the width changes, so that charts keep their type at one size.
 * @param {HTMLElement} host
 * @param {() => void} draw
 */
function onResize(host, draw) {
  let width = host.clientWidth;
  new ResizeObserver(() => {
    if (host.clientWidth === width) return;
    width = host.clientWidth;
    requestAnimationFrame(draw);
  }).observe(host);
  // Printing waits for no observer, so the page takes the paper's width first.
  for (const type of ["beforeprint", "afterprint"]) {
    addEventListener(type, () => {
      document.body.classList.toggle("on-paper", type === "beforeprint");
      width = host.clientWidth;
      draw();
    });
  }
}

/** @param {Record<string, () => void>} actions By key. */
function keyHandler(actions) {
  return (/** @type {KeyboardEvent} */ event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    actions[event.key]();
  };
}
