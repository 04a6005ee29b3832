// Draws each view where the C++ left a place for it.

/** @type {Record<string, (host: HTMLElement) => void>} */
const VIEWS = {
  layers: layersView,
  memory: memoryView,
  batch: batchView,
  timeline: timelineView,
  map: mapView,
  traffic: trafficView,
  roofline: rooflineView,
  "memory-changes": (host) => changesView(host, data.diff?.memory ?? []),
  "traffic-changes": (host) => changesView(host, data.diff?.traffic ?? []),
  search: searchView,
};

startTheme();
for (const host of selectAll("[data-view]")) VIEWS[host.dataset.view ?? ""](host);
showFirstStep();
for (const table of selectAll(".sortable table"))
  makeSortable(/** @type {HTMLTableElement} */ (table));
// For tests and the benchmark: the milliseconds until all of it answered.
document.body.dataset.ready = String(performance.now());
