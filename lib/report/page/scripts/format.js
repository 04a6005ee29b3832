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

/** @param {number} seconds */
function formatSeconds(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(2)} s`;
  return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(2)} ms` : `${(seconds * 1e6).toFixed(2)} us`;
}

/**
 * To three figures, and the prefix of its unit.
 * @param {number} value
 * @returns {[number, string]}
 */
function inThousands(value) {
  let unit = 0;
  for (; value >= 999.5; value /= 1000) ++unit;
  return [Number(value.toPrecision(3)), ["", ..."kMGTPEZY"][unit]];
}

/** "25.6M", or "7B". @param {number} count */
function formatScaled(count) {
  return inThousands(count).join("").replace("G", "B");
}

/** @param {number} flops */
function formatFlops(flops) {
  return `${inThousands(flops).join(" ")}FLOP`;
}
