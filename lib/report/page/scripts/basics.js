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

/** A name's part from `from` up to a "/". Nothing if it ended before. @param {string} name @param {number} from */
function nextSegment(name, from) {
  const slash = name.indexOf("/", from);
  return name.length < from ? undefined : name.slice(from, slash < 0 ? name.length : slash);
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
