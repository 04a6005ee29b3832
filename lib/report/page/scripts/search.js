// Finding nodes by name, op or device.

const RESULTS_AT_ONCE = 100;

/** @type {string[] | undefined} */
let lowerNames;

/**
 * The nodes that have every word: the very name first, then names that end with it.
 * @param {string} query
 */
function findNodes(query) {
  const lower = query.trim().toLowerCase();
  let found = [...names.keys()];
  if (lower === "")
    return data.diff
      ? [...found.filter(hasMoved), ...found.filter((node) => !hasMoved(node))]
      : found;
  const haystack = (lowerNames ??= names.map((name) => name.toLowerCase()));
  const { op, ops, device } = data.nodes;
  for (const word of lower.split(/\s+/)) {
    const has = (/** @type {string} */ text) => text.toLowerCase().includes(word);
    const opHas = ops.map(has);
    const deviceHas = data.devices.map(has);
    if (word === "unplaced") deviceHas[UNPLACED] = true;
    found = found.filter(
      (node) => opHas[op[node]] || deviceHas[device[node]] || haystack[node].includes(word),
    );
  }
  /** @type {number[][]} */
  const ranks = [[], [], [], []];
  for (const node of found) {
    const name = haystack[node];
    ranks[names[node] === query ? 0 : name === lower ? 1 : name.endsWith(lower) ? 2 : 3].push(node);
  }
  return ranks.flat();
}

class Search {
  /** @type {number[]} */
  found = [];
  current = 0;
  /** @type {Element?} Where Escape goes back to. */
  cameFrom = null;
  input = element("input", {
    type: "search",
    role: "combobox",
    placeholder: "Name, op or device. Press / from anywhere",
    spellcheck: false,
    autocomplete: "off",
    "aria-label": "Search the nodes",
    "aria-controls": "results",
    "aria-expanded": true,
    input: () => this.update(),
    keydown: keyHandler({
      ArrowDown: () => this.choose(this.current + 1),
      ArrowUp: () => this.choose(this.current - 1),
      PageDown: () => this.choose(this.current + 10),
      PageUp: () => this.choose(this.current - 10),
      Enter: () => this.answer.focus(),
      Escape: () => this.leave(),
    }),
  });
  count = element("span", { id: "matches", class: "note", role: "status" });
  list = element("ul", {
    id: "results",
    role: "listbox",
    tabindex: -1,
    "aria-label": "Nodes",
    // The keys stay with the input.
    mousedown: (/** @type {Event} */ event) => event.target !== this.list && event.preventDefault(),
    scroll: () => {
      const { scrollTop, scrollHeight, clientHeight, children } = this.list;
      if (scrollTop > scrollHeight - 2 * clientHeight) this.listUpTo(children.length);
    },
  });
  answer = element("div", {
    id: "answer",
    tabindex: 0,
    role: "region",
    "aria-label": "Explanation",
    keydown: keyHandler({ Escape: () => this.input.focus() }),
  });

  update() {
    this.found = findNodes(this.input.value);
    setChildren(this.count, formatCount(this.found.length), " of ", counted(names.length, "node"));
    setChildren(this.list);
    if (this.found.length > 0) return this.choose(0);
    this.input.removeAttribute("aria-activedescendant");
    setChildren(this.answer, note("No node matches."));
  }

  /** Results are listed as they are scrolled to. @param {number} index */
  listUpTo(index) {
    if (index < this.list.children.length) return;
    const end = Math.min(index + RESULTS_AT_ONCE, this.found.length);
    for (let i = this.list.children.length; i < end; ++i) this.list.append(this.result(i));
  }

  /** @param {number} index */
  result(index) {
    const node = this.found[index];
    const { op, ops, device } = data.nodes;
    const click = () => {
      this.choose(index);
      this.input.focus({ preventScroll: true });
    };
    const before = data.diff && hasMoved(node) ? [deviceChip(data.diff.before[node]), "→"] : [];
    return element(
      "li",
      { id: `result-${index}`, role: "option", "aria-selected": false, click },
      element("span", { class: "node" }, names[node]),
      element("small", {}, element("span", {}, ops[op[node]]), ...before, deviceChip(device[node])),
    );
  }

  /** @param {number} index */
  choose(index) {
    if (this.found.length === 0) return;
    this.list.children[this.current]?.setAttribute("aria-selected", "false");
    this.current = clamp(index, 0, this.found.length - 1);
    this.listUpTo(this.current);
    const item = /** @type {HTMLElement} */ (this.list.children[this.current]);
    item.setAttribute("aria-selected", "true");
    this.input.setAttribute("aria-activedescendant", item.id);
    // scrollIntoView() would move the page too.
    const { scrollTop, clientHeight } = this.list;
    const least = item.offsetTop + item.offsetHeight - clientHeight;
    this.list.scrollTop = clamp(scrollTop, least, item.offsetTop);
    setChildren(this.answer, ...answerFor(this.found[this.current]));
  }

  enter() {
    if (!byId("search").contains(document.activeElement)) this.cameFrom = document.activeElement;
    byId("search").scrollIntoView();
    this.input.focus({ preventScroll: true });
    this.input.select();
  }

  leave() {
    if (this.cameFrom instanceof HTMLElement && this.cameFrom !== document.body)
      return this.cameFrom.focus();
    this.input.value = "";
    this.update();
  }

  /** @param {string} name Of a node, or of one of its tensors. */
  open(name) {
    this.enter();
    this.input.value = names.includes(name) ? name : name.replace(/:\d+$/, "");
    this.update();
  }
}

const search = new Search();

/** @param {HTMLElement} host */
function searchView(host) {
  host.append(
    element("div", { class: "controls" }, search.input, search.count),
    element("div", { class: "finder" }, search.list, search.answer),
  );
  search.update();
  document.addEventListener("keydown", (event) => {
    if (event.target !== search.input) keyHandler({ "/": () => search.enter() })(event);
  });
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a.node");
    if (!link) return;
    event.preventDefault();
    search.open(link.getAttribute("data-name") ?? link.textContent ?? "");
  });
}
