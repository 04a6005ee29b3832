// Name scopes, found one level at a time.

/**
 * @typedef {object} Scope
 * @property {string} label
 * @property {Piece[]} pieces One, if it is no scope but a node.
 * @property {number} size Their total.
 * @property {number} offset Where its pieces' paths go on from it.
 * @property {boolean} [isGathered] It stands for several that lie side by side.
 */

/**
 * The pieces by their paths up to the first "/" after `from`.
 * @param {Piece[]} pieces
 * @param {number} from
 */
function groupBySegment(pieces, from) {
  // A variable has the name of the scope that it lies in.
  return groupBy(pieces, ({ path }, index) => nextSegment(path, from) ?? index);
}

/**
 * Largest first, and gathered so that there are no more than `most`.
 * @param {Scope} scope
 * @param {number} most
 */
function childScopes(scope, most) {
  const { pieces, offset } = scope;
  let from = offset;
  let groups = groupBySegment(pieces, from);
  while (groups.length === 1 && pieces.length > 1) {
    from += String(groups[0][0]).length + 1;
    groups = groupBySegment(pieces, from);
  }
  const children = groups.map(([segment, members]) => {
    const name = members[0].path;
    const end = members.length === 1 ? name.length : from + String(segment).length;
    const label = name.slice(offset, end) || name.slice(name.lastIndexOf("/", end - 2) + 1, end);
    return { label, pieces: members, size: totalOf(members), offset: end + 1 };
  });
  return largestFirst(gathered(children, most, scope));
}

/** Each device with its total, most first. @param {Piece[]} pieces */
function deviceTotals(pieces) {
  return groupBy(pieces, ({ device }) => device)
    .map(([device, members]) => [device, totalOf(members)])
    .sort((a, b) => b[1] - a[1] || a[0] - b[0]);
}
