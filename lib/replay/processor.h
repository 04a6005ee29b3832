#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "analysis/cost/hardware.h"
#include "analysis/cost/node_cost.h"
#include "replay/engine/measure.h"

namespace graphplace::replay {

// The most that a processor was seen to do in a second. What was not measured is missing.
struct Roofline {
  std::optional<double> copy_bytes, upload_bytes, download_bytes;
  std::map<Element, double> flops;

  std::optional<double> peak(Element element) const;
  // What the slower of the two resources needs for one call.
  std::optional<double> least_seconds(const Cost& cost, Element element) const;
};

// A back end, as a replay uses it.
struct Processor {
  std::string backend, hardware;
  std::function<Measurement(const Task&, const Sampling&)> measure;
  std::function<std::optional<double>(abi::Probe, const Sampling&)> probe;
  Roofline roofline;

  // The module must outlive every call of the two functions.
  static Processor of(Module& module);

  bool is_gpu() const { return backend != "cpu"; }

  // These only ever raise the roofline, so a disturbed measurement can be taken again.
  void measure_bandwidth(const Sampling& sampling);
  void measure_arithmetic(Element element, const Sampling& sampling);
};

// Measures a processor's peak rates, and how near to them a few usual kernels come. `progress` is
// told how many are done, of how many. Throws Error if one cannot be timed.
Hardware calibrate(Processor processor, const std::function<void(size_t, size_t)>& progress);

}  // namespace graphplace::replay
