#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "analysis/cost/hardware.h"
#include "analysis/cost/node_cost.h"
#include "replay/demand.h"
#include "replay/engine/measure.h"

namespace graphplace::replay {

// The time that the scarcest of a processor's resources needs for one call.
struct Limit {
  double seconds = 0;
  std::string_view resource;  // "reading", "writing", "copying" or "arithmetic".
};

// The most that a processor was seen to do in a second. What was not measured is missing.
struct Roofline {
  std::optional<double> copy_bytes, upload_bytes, download_bytes, read_bytes, write_bytes;
  std::map<Element, double> flops;

  std::optional<double> peak(Element element) const;
  // `measured` says what the kernel's algorithm and the caches saved.
  std::optional<Limit> limit(const Task& task, const Cost& cost,
                             const Measurement& measured = {}) const;
};

// A back end, as a replay uses it.
struct Processor {
  std::string backend, hardware;
  std::function<Measurement(const Task&, const Sampling&)> measure;
  std::function<std::optional<double>(abi::Probe, const Sampling&)> probe;
  Roofline roofline;
  abi::Card card{};

  // The module must outlive every call of the two functions.
  static Processor of(Module& module);

  bool is_gpu() const { return backend != "cpu"; }

  // These only ever raise the roofline, so a disturbed measurement can be taken again.
  void measure_bandwidth(const Sampling& sampling);
  void measure_arithmetic(Element element, const Sampling& sampling);
  // Matrix units are reached only through a library, so their peak is its best kernel.
  bool has_probe_for(Element element) const { return !is_gpu() && element == Element::float32; }
};

// Measures a processor's peak rates, and how near to them a few usual kernels come. `progress` is
// told how many are done, of how many. Throws Error if one cannot be timed.
Hardware calibrate(Processor processor, const std::function<void(size_t, size_t)>& progress);

}  // namespace graphplace::replay
