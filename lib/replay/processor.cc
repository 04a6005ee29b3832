#include "replay/processor.h"

#include <algorithm>

namespace graphplace::replay {

std::optional<double> Roofline::peak(Element element) const {
  const auto found = flops.find(element);
  return found == flops.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Limit> Roofline::limit(const Task& task, const Cost& cost,
                                     const Measurement& measured) const {
  const std::optional<double> rate = peak(task.kernel.element), of_floats = peak(Element::float32);
  const std::optional<Demand> demand = demand_of(task);
  if (!demand || !copy_bytes || !read_bytes || !write_bytes || (cost.flops && !rate))
    return std::nullopt;
  const double read = demand->read_bytes;
  const double written = std::max(
      demand->written_bytes - demand->zero_bytes - static_cast<double>(measured.cached_bytes), 0.0);
  const double arithmetic =
      cost.flops  ? static_cast<double>(*cost.flops) * (1 - measured.operations_saved) / *rate
      : of_floats ? 2 * demand->multiplications / *of_floats
                  : 0;
  // A copy of the larger of the two amounts takes no longer than the kernel and the difference.
  const double difference =
      std::abs(read - written) / (read > written ? *write_bytes : *read_bytes);
  const double copying =
      std::max(2 * std::min(read, written) / *copy_bytes,
               written > 0 ? 2 * std::max(read, written) / *copy_bytes - difference : 0);
  return std::max({Limit{read / *read_bytes, "reading"}, Limit{written / *write_bytes, "writing"},
                   Limit{copying, "copying"}, Limit{arithmetic, "arithmetic"}},
                  [](const Limit& a, const Limit& b) { return a.seconds < b.seconds; });
}

Processor Processor::of(Module& module) {
  return {module.name(),
          module.hardware(),
          [&](const Task& task, const Sampling& how) { return replay::measure(module, task, how); },
          [&](abi::Probe kind, const Sampling& how) { return probe_rate(module, kind, how); },
          {},
          module.card()};
}

void Processor::measure_bandwidth(const Sampling& sampling) {
  const auto raise = [&](std::optional<double>& rate, abi::Probe kind) {
    rate = std::max(rate, probe(kind, sampling));
  };
  raise(roofline.copy_bytes, abi::Probe::copy);
  raise(roofline.read_bytes, abi::Probe::read);
  raise(roofline.write_bytes, abi::Probe::write);
  if (!is_gpu()) return;
  // Its memory is one channel for both ways, so neither is slower alone.
  roofline.read_bytes = std::max(roofline.read_bytes, roofline.copy_bytes);
  roofline.write_bytes = std::max(roofline.write_bytes, roofline.copy_bytes);
  raise(roofline.upload_bytes, abi::Probe::upload);
  raise(roofline.download_bytes, abi::Probe::download);
}

void Processor::measure_arithmetic(Element element, const Sampling& sampling) {
  std::optional<double> rate;
  if (has_probe_for(element)) rate = probe(abi::Probe::arithmetic, sampling);
  if (!rate) {
    const int64_t side = is_gpu() ? 4096 : 2048;
    const Measurement matmul =
        measure({{.family = element == Element::uint8 ? Family::integer_matmul : Family::matmul,
                  .element = element,
                  .matmul = {1, side, side, side}}},
                sampling);
    if (matmul.status != KernelStatus::verified) return;
    rate = static_cast<double>(2 * side * side * side) / matmul.timing.median_seconds;
  }
  roofline.flops[element] = std::max(roofline.flops[element], *rate);
}

}  // namespace graphplace::replay
