// Numbers, written as the terminal writes them.

/**
 * A tie goes to the even digit, as in the tables that the C++ writes.
 * @param {number} value
 * @param {number} decimals
 */
function withDecimals(value, decimals) {
  const scaled = value * 10 ** decimals;
  return ((scaled % 2 === 0.5 ? scaled - 0.5 : scaled) / 10 ** decimals).toFixed(decimals);
}

/** @param {number} bytes */
function formatBytes(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let size = bytes / 1024;
  let unit = 0;
  for (; size >= 1023.95; ++unit) size /= 1024;
  return `${withDecimals(size, unit >= 2 && size < 100 ? 2 : 1)} ${"KMGTPE"[unit]}iB`;
}

/** A size that is known only in part is a lower bound, and never 0. @param {Size?} size */
function formatSize(size) {
  if (size === null) return "unknown";
  if (size.most === size.least) return formatBytes(size.least);
  return size.least === 0 ? "unknown" : `${formatBytes(size.least)}+`;
}

/** @param {number} count */
function formatCount(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} share */
function formatPercent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${formatCount(Math.round(100 * share))}%`;
}

/** To three figures, in thousands of millions. @param {number} rate */
function formatGiga(rate) {
  return String(Number((rate / 1e9).toPrecision(3)));
}
