// What the language lacks.

/**
 * In the order of each key's first item.
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Key} keyOf
 */
function groupBy(items, keyOf) {
  return [...Map.groupBy(items, keyOf)];
}

/**
 * A name's part from `from` up to a "/". Nothing if it ended before.
 * @param {string} name
 * @param {number} from
 */
function nextSegment(name, from) {
  const slash = name.indexOf("/", from);
  return name.length < from ? undefined : name.slice(from, slash < 0 ? name.length : slash);
}

/** The words, between "_", with which all the names start. @param {string[]} labels */
function sharedWords(labels) {
  const [first, ...rest] = labels.map((label) => label.split("_"));
  const end = first.findIndex((word, i) => rest.some((words) => words[i] !== word));
  return end < 0 ? first : first.slice(0, end);
}

/** Each name up to the first word in which they differ: "conv2_block1". @param {string[]} labels */
function stemsOf(labels) {
  const count = sharedWords(labels).length + 1;
  return labels.map((label) => label.split("_", count).join("_"));
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, each) => total + each, 0);
}

/** @template Item @param {Item[]} items @param {(item: Item) => number} sizeOf */
function descending(items, sizeOf) {
  return items.toSorted((a, b) => sizeOf(b) - sizeOf(a));
}
