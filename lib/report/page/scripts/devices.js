// The name and the colour of each device, which are the same all over the page.

// As many as report.h has.
const DEVICE_COLOURS = 8;

/** @param {number} device */
function deviceName(device) {
  return device === UNPLACED ? "unplaced" : device === ABSENT ? "absent" : data.devices[device];
}

/**
 * The devices of each colour, in the cluster's order. A job's devices of one type share a colour if
 * they are too many to have their own. Those with the fewest nodes may get none.
 */
function devicesByColour() {
  const counts = data.devices.map(() => 0);
  for (const devices of [data.nodes.device, data.diff?.before ?? []]) {
    for (const device of devices) if (device >= 0) ++counts[device];
  }
  // A host that runs no node may still send the inputs.
  const ends = new Set(data.flow?.transfers.flatMap(({ from, to }) => [from, to]));
  const used = [...counts.keys()].filter((device) => counts[device] > 0 || ends.has(device));
  const sets = groupBy(used, deviceFamily).flatMap(([, family]) =>
    family.length > DEVICE_COLOURS ? [family] : family.map((one) => [one]),
  );
  return descending(sets, (set) => sum(set.map((device) => counts[device])))
    .slice(0, DEVICE_COLOURS)
    .sort((a, b) => Number(counts[b[0]] > 0) - Number(counts[a[0]] > 0) || a[0] - b[0]);
}

/** "ps CPU", for "ps/12 CPU:0". @param {number} device */
function deviceFamily(device) {
  return deviceName(device).replace(/[/:]\d+/g, "");
}

const colours = new Map(devicesByColour().flatMap((set, i) => set.map((device) => [device, i])));

/** @param {number} device */
function deviceClass(device) {
  return device < 0 ? deviceName(device) : `device-${colours.get(device) ?? "other"}`;
}

/** @param {number} device */
function deviceChip(device) {
  return element("span", { class: "chip" }, swatch(deviceClass(device)), deviceName(device));
}

/**
 * Each colour of these devices, what it stands for, and those of them that have it.
 * @param {number[]} devices
 * @returns {[string, string, number[]][]}
 */
function deviceKeys(devices) {
  const sorted = devices.toSorted((a, b) => a - b);
  return groupBy(sorted, deviceClass).map(([kind, alike]) => {
    const family = kind === "device-other" ? "other" : deviceFamily(alike[0]);
    const label =
      alike.length === 1 ? deviceName(alike[0]) : counted(alike.length, `${family} device`);
    return [kind, label, alike];
  });
}
