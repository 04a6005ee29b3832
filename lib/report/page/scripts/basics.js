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
