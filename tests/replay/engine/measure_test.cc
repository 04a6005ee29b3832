// What `measure` does with wrong results, impossible kernels and noisy clocks.

#include "replay/engine/measure.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "replay/engine/kernels.h"
#include "replay/engine/limits.h"
#include "replay/engine/module.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay::test {
namespace {

const abi::Api& cpu_api() { return load_module(module_path("cpu")); }

using Tampering = std::function<void(abi::Request&)>;

// Applies `before` to the request and `after` to its results.
Measurement measure_tampered(
    const Task& kernel, const Tampering& before, const Tampering& after = [](abi::Request&) {},
    const std::string& backend = "cpu") {
  // The interface takes plain functions, so they find their state here.
  static struct {
    Tampering before, after;
    abi::Api real;
    abi::Request request;
  } state;
  state = {before, after, load_module(module_path(backend))};
  abi::Api api = state.real;
  api.prepare = [](void* device, const abi::Request* request, abi::Notes* notes, abi::Text* error) {
    state.request = *request;
    state.before(state.request);
    return state.real.prepare(device, &state.request, notes, error);
  };
  api.fetch = [](void* job, abi::Text* error) {
    const bool fetched = state.real.fetch(job, error);
    state.after(state.request);
    return fetched;
  };
  Module module(backend, api);
  return measure(module, kernel, kOneSample);
}

void untouched(abi::Request&) {}

void check_outcome(const Measurement& result, KernelStatus status, const std::string& detail) {
  CAPTURE(result.detail);
  CHECK(result.status == status);
  CHECK(result.detail.find(detail) != std::string::npos);
  CHECK((result.timing.samples > 0) == (status == KernelStatus::verified));
}

void check_skipped(const Task& kernel, const std::string& reason) {
  check_outcome(measure_tampered(kernel, untouched), KernelStatus::skipped, reason);
}

Image small_image() { return {2, 4, 4, axis(8, 3, 2, 0, 1), axis(6, 2, 2), true, false, true}; }

TEST_CASE("an error of a thousandth in one element of any output is caught") {
  std::vector<Task> kernels = {
      softmax({Softmax::Kind::sparse_cross_entropy, 3, 50}),
      reduce({Reduce::Kind::sum, 2, 3, 4, 5}),
      cast({Element::int32, 100}),
      random({100}),
      rearrange({4, 5}, {{5, 1}, {4, 0}}),
      pieces(Family::concat, 3, {1, 2}),
      pieces(Family::split, 3, {1, 2}),
      segment_sum({9, 4, 9, 3}),
      update({Optimizer::add, false, 4, 9, 5}),
      matmul({2, 5, 100, 7}),
      gather({2, 9, 3, 4}),
      top_k({3, 50, 4}),
      add_n({3, 100}),
      with({true, true}, matmul({1, 5, 10, 7})),
      integer_matmul({1, 3, 9, 4}),
      quantized_matmul({1, 2, 40, 3}, {4, 32}),
      attention({2, 1, 3, 5, 8, 4, true}),
      layer_norm({3, 20, true, true, true, true, true}),
      resample({Resample::Method::cubic, 1, {{{}, {3, 5}, {4, 7}}}, 2}),
      random({100, Random::Kind::normal}),
      in(Element::int32, elementwise(Formula::add, {50}, {50})),
      fusion({.rows = 5, .columns = 4},
             {{.elements = 20},
              {.opcode = Instruction::Opcode::compute, .formula = Formula::tanh},
              {.opcode = Instruction::Opcode::store, .operands = {1}},
              {.opcode = Instruction::Opcode::mean, .operands = {1}}}),
      elementwise(Formula::tanh, {100000}),
      update({Optimizer::adam, false, 100})};
  for (const Family family :
       {Family::conv_forward, Family::conv_backward_data, Family::conv_backward_filter,
        Family::batch_norm_forward, Family::batch_norm_backward, Family::pool_forward,
        Family::pool_backward}) {
    kernels.push_back(image(family, small_image()));
  }
  for (const Task& kernel : kernels) {
    CAPTURE(static_cast<int>(kernel.kernel.family));
    check_outcome(measure_tampered(kernel, untouched), KernelStatus::verified, "");
    const Operands operands = operands_of(kernel);
    for (size_t index = 0; index < operands.size(); ++index) {
      const Tensor& tensor = operands[index];
      if (tensor.role() == Role::input) continue;
      const int64_t last = tensor.elements() - 1;
      const auto corrupt = [&](abi::Request& request) {
        if (tensor.element() == Element::int32) {
          ++static_cast<int32_t*>(request.buffers[index].data)[last];
        } else {
          float& value = static_cast<float*>(request.buffers[index].data)[last];
          value += 1e-3F * std::max(1.0F, std::abs(value));
        }
      };
      check_outcome(measure_tampered(kernel, untouched, corrupt), KernelStatus::wrong,
                    "element " + std::to_string(last) + " of " + tensor.name());
    }
  }
}

TEST_CASE("an error of a few last places is caught in 16 bits") {
  for (const Element element : {Element::float16, Element::bfloat16}) {
    for (const Task& kernel :
         {elementwise(Formula::exp, {50}), reduce({Reduce::Kind::sum, 1, 9, 5}),
          softmax({Softmax::Kind::log, 3, 9})}) {
      const auto corrupt = [](abi::Request& request) {
        *static_cast<uint16_t*>(request.buffers[1].data) += 3;
      };
      check_outcome(measure_tampered(in(element, kernel), untouched, corrupt), KernelStatus::wrong,
                    "element 0 of result");
    }
  }
}

TEST_CASE("a back end that computes a slightly different kernel is caught") {
  const auto check_caught = [](const Task& kernel, const std::function<void(Kernel&)>& change) {
    check_outcome(measure_tampered(kernel, [&](abi::Request& request) { change(request.kernel); }),
                  KernelStatus::wrong, "element");
  };
  check_caught(matmul({1, 1, 50000, 8}), [](Kernel& kernel) { --kernel.matmul.k; });
  check_caught(image(Family::conv_backward_filter, small_image()), [](Kernel& kernel) {
    std::swap(kernel.image.height.pad_before, kernel.image.height.pad_after);
  });
  check_caught(image(Family::batch_norm_backward, small_image()),
               [](Kernel& kernel) { kernel.image.training = false; });
  check_caught(update({Optimizer::adam, true, 100}),
               [](Kernel& kernel) { kernel.update.nesterov = false; });
  check_caught(reduce({Reduce::Kind::l2_loss, 1, 1, 1, 5000}),
               [](Kernel& kernel) { kernel.reduce.inner -= 8; });
  check_caught(rearrange({1 << 20}, {{3, 0}}, {500}, true),
               [](Kernel& kernel) { ++kernel.rearrange.origin[0]; });
  check_caught(update({Optimizer::add, false, 4, 1 << 20, 9}),
               [](Kernel& kernel) { --kernel.update.indices; });
  check_caught(add_n({2, 1000}), [](Kernel& kernel) { --kernel.add_n.elements; });
}

TEST_CASE("an unwritten element is caught outside the sample too") {
  const auto spoil = [](abi::Request& request) {
    static_cast<float*>(request.buffers[1].data)[654321] = NAN;
  };
  check_outcome(measure_tampered(elementwise(Formula::neg, {1 << 20}), untouched, spoil),
                KernelStatus::wrong, "element 654321 of result is nan");
}

TEST_CASE("a kernel that is too large is skipped") {
  constexpr int64_t kHuge = int64_t{1} << 45;
  check_skipped(add_n({3, kHuge}), "needs 536870921 MiB of memory");
  check_skipped(elementwise(Formula::add, {kHuge, 1}, {1, kHuge}), "overflows");
  check_skipped(add_n({100, int64_t{1} << 58}), "overflows");
  check_skipped(matmul({1, 1 << 16, 1, 1 << 16}), "too large");
  check_skipped(gather({1, kHuge, 1, 1}), "too large");
  check_skipped(image(Family::conv_forward, {1, 1, 1, axis(kHuge), axis(1)}), "too large");
  check_outcome(measure_tampered(image(Family::conv_forward, small_image()),
                                 [](abi::Request& request) { request.spare_bytes = 0; }),
                KernelStatus::skipped, "working memory");
  const auto enlarge = [](abi::Request& request) {
    static const std::vector<abi::Buffer> huge(2, {nullptr, int64_t{1} << 30});
    request.buffers = huge.data();
  };
  check_outcome(measure_tampered(add_n({1, 1}), enlarge, untouched, "simulated_gpu"),
                KernelStatus::skipped, "needs 4096 MiB of GPU memory");
}

TEST_CASE("a kernel that contradicts itself is skipped") {
  check_skipped(matmul({1, 0, 1, 1}), "not positive");
  check_skipped(top_k({1, 3, 4}), "k is larger");
  check_skipped(elementwise(Formula::add, {2}, {3}), "do not broadcast");
  check_skipped(elementwise(Formula::add, {2}, {1, 2}), "rank");
  check_skipped(image(Family::pool_forward, {1, 1, 1, axis(4, 2, 1, 2), axis(1)}), "padding");
  check_skipped(image(Family::conv_forward, {1, 1, 1, {.input = 4, .output = 5}}), "output size");
  check_skipped(image(Family::conv_forward, {1, 1, 1, {.stride = 0}}), "out of range");
}

TEST_CASE("oneDNN's refusal is a skip") {
  check_outcome(
      measure_tampered(image(Family::conv_forward, small_image()),
                       [](abi::Request& request) { ++request.kernel.image.width.output; }),
      KernelStatus::skipped, "oneDNN: ");
}

TEST_CASE("cuDNN's refusal is a failure") {
  const auto widen = [](abi::Request& request) { ++request.kernel.image.width.output; };
  check_outcome(measure_tampered(image(Family::conv_forward, small_image()), widen, untouched,
                                 "simulated_gpu"),
                KernelStatus::wrong, "it failed: cuDNN would refuse");
}

TEST_CASE("TF32's tolerance still catches one missing term in thousands") {
  const Task product = matmul({1, 1, 4096, 64});
  const auto shorten = [](abi::Request& request) { --request.kernel.matmul.k; };
  check_outcome(measure_tampered(product, untouched, untouched, "simulated_gpu"),
                KernelStatus::verified, "");
  check_outcome(measure_tampered(product, shorten, untouched, "simulated_gpu"), KernelStatus::wrong,
                "element");
}

TEST_CASE("an algorithm whose result is wrong gives way to the next, if there is one") {
  const Task convolution = image(Family::conv_forward, small_image());
  const auto spoil = [](abi::Request& request) {
    *static_cast<float*>(request.buffers[2].data) = 99;
  };
  check_outcome(measure_tampered(convolution, untouched, spoil, "simulated_gpu"),
                KernelStatus::wrong, "element 0 of y is 99");
  uint32_t rejected = 0;
  const auto offer_another = [&](abi::Request& request) {
    rejected = std::exchange(request.rejected_algorithms, 0);
  };
  const auto spoil_first = [&](abi::Request& request) {
    if (rejected == 0) spoil(request);
  };
  check_outcome(measure_tampered(convolution, offer_another, spoil_first, "simulated_gpu"),
                KernelStatus::verified, "");
  CHECK(rejected == 1);
}

TEST_CASE("a kernel that fails as it runs is wrong, not skipped") {
  abi::Api api = cpu_api();
  api.run = [](void*, double*, abi::Text* error) {
    *error = {"an illegal address"};
    return false;
  };
  Module module("cpu", api);
  check_outcome(measure(module, add_n({2, 9})), KernelStatus::wrong,
                "it failed: an illegal address");
}

TEST_CASE("a module that is missing or of another version is refused") {
  CHECK_THROWS_AS(load_module(module_path("absent")), std::runtime_error);
  abi::Api api = cpu_api();
  ++api.version;
  CHECK_THROWS_WITH(Module("cpu", api), "the cpu module is from another version of graphplace");
}

// Each call takes as long as the next of `seconds`, over and over, and `flush` more by the clock.
Timing timed(const std::vector<double>& seconds, const Sampling& sampling = {}, double flush = 0) {
  size_t next = 0;
  const auto run = [&] {
    const double call = seconds[next++ % seconds.size()];
    return Sample{call, call + flush};
  };
  return time_calls(run, run(), sampling);
}

TEST_CASE("timing stops early when the clock is steady") {
  const Timing timing = timed({0.01});
  CHECK(timing.median_seconds == 0.01);
  CHECK(timing.samples == 7);
  CHECK(timing.stop == Stop::steady);
}

TEST_CASE("timing gives the median and spread of a noisy clock when time is up") {
  // The first two warm up.
  const Timing timing = timed({3, 9, 5, 1, 2, 4, 30}, {.max_seconds = 20});
  CHECK(timing.samples == 5);
  CHECK(timing.median_seconds == 4);
  CHECK(timing.spread == 0.75);
  CHECK(timing.stop == Stop::out_of_time);
}

TEST_CASE("a kernel is sampled for a multiple of its own time, flushes included") {
  CHECK(timed({0.0078125, 0.015625}).samples == 20);
  CHECK(timed({1e-6, 2e-6}, {}, 0.125).samples == 8);
  CHECK(timed({1e-6, 2e-6}).stop == Stop::most_samples);
  CHECK(timed({100}).samples == 3);
  CHECK(timed({100}, {.last_seconds = 350}).samples == 2);
  CHECK(timed({100}, {.last_seconds = 150}).samples == 1);
}

TEST_CASE("a processor has probes for its own limits only") {
  Module cpu("cpu", cpu_api());
  using enum abi::Probe;
  for (const abi::Probe probe : {copy, read, write, arithmetic})
    CHECK(probe_rate(cpu, probe, kOneSample) > 0);
  CHECK_FALSE(probe_rate(cpu, abi::Probe::upload, kOneSample));
}

TEST_CASE("a quota caps the threads, unless their number is given") {
  const auto hardware = [](int32_t threads, int32_t quota) {
    abi::Text name{}, error{};
    cpu_api().close(cpu_api().open(threads, quota, &name, &error));
    return std::string(name.chars);
  };
  CHECK(hardware(0, 1).find(" 1 thread,") != std::string::npos);
  CHECK(hardware(3, 1).find(" 3 threads,") != std::string::npos);
}

TEST_CASE("memory and threads are the least that the machine and its cgroups leave") {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("graphplace-memory-" + std::to_string(getpid()));
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write("proc/meminfo", "MemTotal: 90 kB\nMemAvailable: 10 kB\n");
  CHECK(free_memory_bytes(root) == 10240);
  CHECK_FALSE(threads_in_quota(root));

  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  write("sys/fs/cgroup/outer/memory.max", "5000\n");
  write("sys/fs/cgroup/outer/memory.current", "3000\n");
  write("sys/fs/cgroup/outer/memory.stat", "anon 2500\ninactive_file 500\n");
  CHECK(free_memory_bytes(root) == 2500);
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  CHECK_FALSE(threads_in_quota(root));
  write("sys/fs/cgroup/outer/cpu.max", "350000 100000\n");
  CHECK(threads_in_quota(root) == 3);
  write("sys/fs/cgroup/cpu.max", "50000 100000\n");
  CHECK(threads_in_quota(root) == 1);

  write("proc/self/cgroup", "6:cpuset:/\n5:cpu,cpuacct:/docker/hidden\n4:memory:/docker/hidden\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "900\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "200\n");
  CHECK(free_memory_bytes(root) == 700);
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(threads_in_quota(root));
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  CHECK(threads_in_quota(root) == 4);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace graphplace::replay::test
