// Making do with a few tiles for a scope that has thousands of children.

// A scope this many times smaller than the largest gets no tile, once there are enough others.
const SLIGHT = 30;
const ENOUGH_TILES = 16;
// Those this many times smaller than their parent share one, however few the others are.
const NEGLIGIBLE = 2000;

const sizeOfScope = (/** @type {Scope} */ scope) => scope.size;

/** @param {Scope[]} scopes */
function largestFirst(scopes) {
  return descending(scopes, sizeOfScope);
}

/** @param {Scope[]} scopes */
function sizeOfAll(scopes) {
  return sum(scopes.map(sizeOfScope));
}

/** @param {Scope[]} sorted Largest first. */
function sizableCount(sorted) {
  return sorted.filter(({ size }) => size * SLIGHT >= sorted[0].size).length;
}

/**
 * Joins siblings whose names start alike, as in "conv2_*" or "Mul_*", and then the smallest. If
 * those would be most of the map, it makes ranges instead, so that every node is a few levels down.
 * @param {Scope[]} children In the graph's order.
 * @param {number} most
 * @param {Scope} parent
 * @returns {Scope[]}
 */
function gathered(children, most, parent) {
  const { offset, isGathered } = parent;
  /** @type {(label: string, parts: Scope[]) => Scope} */
  const join = (label, parts) => {
    if (parts.length === 1) return parts[0];
    const pieces = parts.flatMap((part) => part.pieces);
    return { label, pieces, size: sizeOfAll(parts), offset, isGathered: true };
  };

  const enough = Math.min(most, ENOUGH_TILES);
  let kept = children;
  if (children.length > (isGathered ? enough : most)) {
    const firstPart = (/** @type {Scope} */ { label }) => label.split("/")[0];
    const stems = stemsOf(children.map(firstPart));
    const families = groupBy(children, (_, i) => stems[i]).map(([, own]) => own);
    if (families.length > 1 && families.length <= Math.min(most, children.length / 2))
      kept = families.map((own) => join(`${sharedWords(own.map(firstPart)).join("_")}_*`, own));
  }

  // Beside bytes or seconds, a scope may be a millionth of the whole.
  const total = sizeOfAll(kept);
  const negligible = kept.filter(({ size }) => size * NEGLIGIBLE < total);
  if (negligible.length > 1 && sizeOfAll(negligible) < total / 100) {
    const others = kept.filter(({ size }) => size * NEGLIGIBLE >= total);
    const rest = join(`${formatCount(negligible.length)} smaller`, negligible);
    return [
      ...(kept === children ? gathered(others, Math.max(most - 1, 3), parent) : others),
      rest,
    ];
  }
  if (kept !== children || children.length <= enough) return kept;

  let sorted = largestFirst(children);
  const sizable = sizableCount(sorted);
  const ownTiles = sizable <= most ? sizable : 0;
  const series = groupBy(sorted.slice(ownTiles), ({ label }) => label.replace(/_\d+$/, ""));
  if (ownTiles + series.length > 1) {
    const joined = series.map(([stem, parts]) => join(`${stem}_*`, parts));
    sorted = largestFirst([...sorted.slice(0, ownTiles), ...joined]);
  }

  const tiles = clamp(sizableCount(sorted) + 1, enough, most);
  if (sorted.length <= tiles) return sorted;
  const rest = sorted.splice(tiles - 1);
  if (sizeOfAll(rest) <= 3 * sizeOfAll(sorted))
    return [...sorted, join(`${formatCount(rest.length)} more`, rest)];
  const ranges = groupBy(children, (_, i) => Math.floor((i * enough) / children.length));
  return ranges.map(([, parts]) =>
    join(`${parts[0].label} … ${parts[parts.length - 1].label}`, parts),
  );
}
