#include <vector>

#include "graphplace/error.h"
#include "replay/processor.h"

namespace graphplace::replay {
namespace {

// A kernel that stands for its kind, with its operations or bytes.
struct Probe {
  double Efficiency::*kind;
  Task task;
  double amount;
};

Probe matmul_probe(int64_t m, int64_t k, int64_t n) {
  return {&Efficiency::matmuls,
          {{.family = Family::matmul, .matmul = {1, m, k, n}}},
          static_cast<double>(2 * m * k * n)};
}

struct Convolution {
  int64_t batch, side, from, to, window, stride;
};

void add_passes(const Convolution& layer, std::vector<Probe>& probes) {
  const auto [batch, side, from, to, window, stride] = layer;
  const Axis axis{side,
                  side / stride,
                  window,
                  stride,
                  1,
                  (window - stride) / 2,
                  window - stride - (window - stride) / 2};
  const int64_t flops = 2 * batch * axis.output * axis.output * from * to * window * window;
  for (const Family pass :
       {Family::conv_forward, Family::conv_backward_data, Family::conv_backward_filter}) {
    probes.push_back(
        {window == 3 && stride == 1 ? &Efficiency::convolutions_3x3 : &Efficiency::convolutions,
         {{.family = pass, .image = {batch, from, to, axis, axis}}},
         static_cast<double>(flops)});
  }
}

Task sum_of(int64_t elements) {
  const Dims dims{1, {elements}};
  return {{.family = Family::elementwise, .elementwise = {Formula::add, {dims, dims}}}};
}

// A GPU needs `scale` times the work to be kept busy.
std::vector<Probe> probes_for(int64_t scale) {
  std::vector<Probe> probes = {matmul_probe(1024 * scale, 1024, 1024),
                               matmul_probe(4096 * scale, 256, 1024),
                               matmul_probe(128 * scale, 2048, 4096)};
  for (const Convolution& layer : {Convolution{16 * scale, 28, 256, 128, 1, 1},
                                   {16 * scale, 56, 32, 64, 5, 2},
                                   {16 * scale, 28, 128, 128, 3, 1},
                                   {32 * scale, 32, 32, 32, 3, 1}}) {
    add_passes(layer, probes);
  }
  const int64_t elements = scale << 22;
  const auto bytes = static_cast<double>(elements * sizeof(float));
  const Axis side{64, 64};
  probes.push_back({&Efficiency::memory, sum_of(elements), 3 * bytes});
  probes.push_back(
      {&Efficiency::memory,
       {{.family = Family::reduce, .reduce = {.rows = elements / 1024, .columns = 1024}}},
       bytes});
  probes.push_back({&Efficiency::memory,
                    {{.family = Family::batch_norm_forward,
                      .image = {.batch = elements >> 18,
                                .in_channels = 64,
                                .height = side,
                                .width = side,
                                .training = true}}},
                    2 * bytes});
  return probes;
}

}  // namespace

Hardware calibrate(Processor processor, const std::function<void(size_t, size_t)>& progress) {
  constexpr Sampling kSampling{.max_seconds = 0.2, .min_samples = 5};
  const auto fail = [&](const std::string& cause) {
    return Error("calibrate", "a kernel could not be timed on " + processor.hardware + ": " + cause,
                 "free some memory, or choose another --backend");
  };
  const auto seconds_of = [&](const Task& task) {
    const Measurement measured = processor.measure(task, kSampling);
    if (measured.status != KernelStatus::verified) throw fail(measured.detail);
    return measured.timing.median_seconds;
  };
  processor.measure_bandwidth(kSampling);
  processor.measure_arithmetic(Element::float32, kSampling);
  const Roofline& roofline = processor.roofline;
  if (!roofline.copy_bytes || !roofline.peak(Element::float32)) throw fail("it has no roofline");
  Hardware hardware{.name = "local-" + processor.backend,
                    .source = "measured on " + processor.hardware,
                    .flops = {{DType::float32, *roofline.peak(Element::float32)}},
                    .memory_bytes_per_second = *roofline.copy_bytes,
                    .launch_seconds = seconds_of(sum_of(16))};
  if (const abi::Card card = processor.card; card.memory_bytes > 0)
    hardware.memory = {.total = card.memory_bytes, .compute_capability = card.compute_capability};
  for (const auto& [element, dtype] :
       {std::pair(Element::float16, DType::float16), {Element::bfloat16, DType::bfloat16}}) {
    if (processor.is_gpu()) processor.measure_arithmetic(element, kSampling);
    if (const auto rate = roofline.peak(element)) hardware.flops[dtype] = *rate;
  }

  const std::vector<Probe> probes = probes_for(processor.is_gpu() ? 8 : 1);
  Efficiency ideal{0, 0, 0, 0}, taken = ideal;  // Seconds, by kind.
  for (const Probe& probe : probes) {
    progress(&probe - probes.data(), probes.size());
    ideal.*probe.kind +=
        probe.amount / (probe.kind == &Efficiency::memory ? hardware.memory_bytes_per_second
                                                          : hardware.flops_of(DType::float32));
    taken.*probe.kind += seconds_of(probe.task);
    hardware.efficiency.*probe.kind = ideal.*probe.kind / taken.*probe.kind;
  }
  return hardware;
}

}  // namespace graphplace::replay
