#include "replay/processor.h"

#include <algorithm>

namespace graphplace::replay {

std::optional<double> Roofline::peak(Element element) const {
  const auto found = flops.find(element);
  return found == flops.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> Roofline::least_seconds(const Cost& cost, Element element) const {
  const std::optional<double> rate = peak(element);
  if (!copy_bytes || (cost.flops && !rate)) return std::nullopt;
  return std::max(static_cast<double>(cost.bytes) / *copy_bytes,
                  cost.flops ? static_cast<double>(*cost.flops) / *rate : 0);
}

Processor Processor::of(Module& module) {
  return {module.name(), module.hardware(),
          [&](const Task& task, const Sampling& how) { return replay::measure(module, task, how); },
          [&](abi::Probe kind, const Sampling& how) { return probe_rate(module, kind, how); }};
}

void Processor::measure_bandwidth(const Sampling& sampling) {
  const auto raise = [&](std::optional<double>& rate, abi::Probe kind) {
    rate = std::max(rate, probe(kind, sampling));
  };
  raise(roofline.copy_bytes, abi::Probe::copy);
  if (!is_gpu()) return;
  raise(roofline.upload_bytes, abi::Probe::upload);
  raise(roofline.download_bytes, abi::Probe::download);
}

void Processor::measure_arithmetic(Element element, const Sampling& sampling) {
  std::optional<double> rate;
  if (element == Element::float32) rate = probe(abi::Probe::arithmetic, sampling);
  if (!rate) {
    // Matrix units are reached only through the library.
    const int64_t side = is_gpu() ? 4096 : 2048;
    const Measurement matmul =
        measure({{.family = Family::matmul, .element = element, .matmul = {1, side, side, side}}},
                sampling);
    if (matmul.status != KernelStatus::verified) return;
    rate = static_cast<double>(2 * side * side * side) / matmul.timing.median_seconds;
  }
  roofline.flops[element] = std::max(roofline.flops[element], *rate);
}

}  // namespace graphplace::replay
