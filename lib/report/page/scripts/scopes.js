// Name scopes, found one level at a time.

/**
 * @typedef {object} Scope
 * @property {string} label
 * @property {number[]} nodes One, if it is no scope but a node.
 * @property {number} offset Where its nodes' names go on from it.
 * @property {boolean} [isGathered] It stands for several that lie side by side.
 */

/**
 * The nodes by their names up to the first "/" after `from`.
 * @param {number[]} nodes
 * @param {number} from
 */
function groupBySegment(nodes, from) {
  return groupBy(nodes, (node) => {
    const name = names[node];
    const slash = name.indexOf("/", from);
    // A variable has the name of the scope that it lies in.
    return name.length < from ? node : name.slice(from, slash < 0 ? name.length : slash);
  });
}

/**
 * Largest first, and gathered so that there are no more than `most`.
 * @param {Scope} scope
 * @param {number} most
 */
function childScopes({ nodes, offset }, most) {
  let from = offset;
  let groups = groupBySegment(nodes, from);
  while (groups.length === 1 && nodes.length > 1) {
    from += String(groups[0][0]).length + 1;
    groups = groupBySegment(nodes, from);
  }
  const children = groups.map(([segment, members]) => {
    const name = names[members[0]];
    const end = members.length === 1 ? name.length : from + String(segment).length;
    const label = name.slice(offset, end) || name.slice(name.lastIndexOf("/", end - 2) + 1, end);
    return { label, nodes: members, offset: end + 1 };
  });
  return largestFirst(gathered(children, most, offset));
}

/** Each device with its count, most first. @param {number[]} nodes */
function deviceCounts(nodes) {
  return groupBy(nodes, (node) => data.nodes.device[node])
    .map(([device, members]) => [device, members.length])
    .sort((a, b) => b[1] - a[1] || a[0] - b[0]);
}
