// A diff's memory and traffic, before and after.

/** @param {Size?} before @param {Size?} after */
function changeRemark(before, after) {
  if (before === null || after === null) return "";
  const isExact = before.most === before.least && after.most === after.least;
  const bytes = after.least - before.least;
  if (bytes === 0) return isExact ? "no change" : "no known change";
  const change = (bytes > 0 ? "+" : "−") + formatBytes(Math.abs(bytes));
  return isExact ? change : `${change} of what is known`;
}

/** @param {Change} change @returns {Bar[]} */
function changeBars({ device, to, before, after, capacity }) {
  const isPeak = to === UNPLACED;
  const label = isPeak ? [deviceChip(device)] : [deviceChip(device), " → ", deviceChip(to)];
  if (data.diff?.isOfNewModel) {
    const remark = isPeak ? capacityRemark(after, capacity) : "";
    return [{ label, segments: [["after", after?.least ?? 0]], size: after, capacity, remark }];
  }
  const remarks = [changeRemark(before, after), isPeak && capacityRemark(after, capacity)];
  return [
    {
      label,
      segments: [["before", before?.least ?? 0]],
      size: before,
      capacity: null,
      remark: "before",
    },
    {
      label: [],
      segments: [["after", after?.least ?? 0]],
      size: after,
      capacity,
      remark: remarks.filter(Boolean).join("; "),
    },
  ];
}

/** @param {HTMLElement} host @param {Change[]} changes */
function changesView(host, changes) {
  const largest = descending(changes, ({ before, after }) =>
    Math.abs((after?.least ?? 0) - (before?.least ?? 0)),
  ).slice(0, MOST_BARS);
  const bars = largest.sort((a, b) => a.device - b.device || a.to - b.to).flatMap(changeBars);
  const hasPairs = !data.diff?.isOfNewModel;
  host.classList.toggle("pairs", hasPairs);
  /** @type {Key[]} */
  const keys = [
    ["before", "Before"],
    ["after", "After"],
  ];
  setChildren(
    host,
    ...barFigure(bars, hasPairs ? keys : []),
    largest.length < changes.length &&
      note(`The ${largest.length} largest changes of ${formatCount(changes.length)}.`),
  );
}
