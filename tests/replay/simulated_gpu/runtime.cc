// NVIDIA's libraries as their manuals define them, in plain loops on the host.

#include "replay/cuda/runtime.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "replay/common/stopwatch.h"
#include "replay/simulated_gpu/launch.h"

namespace graphplace::replay::cuda {
namespace {

// At its worst, TF32 drops the last 13 bits without rounding.
float get(const Array& array, int64_t at) {
  const float value = array.visit_floating([=](auto* all) { return convert<float>(all[at]); });
  return math::bit_cast<float>(math::bit_cast<uint32_t>(value) >> 13 << 13);
}

void set(const Array& array, int64_t at, double value) {
  array.visit_floating([=](auto* all) {
    all[at] = convert<std::remove_pointer_t<decltype(all)>>(static_cast<float>(value));
  });
}

void multiply(const GemmCall& call) {
  const auto offset = [](const GemmCall::Matrix& m, int64_t batch, int64_t row, int64_t column) {
    return batch * m.stride + (m.transposed ? column + row * m.leading : row + column * m.leading);
  };
  if (call.a.leading < (call.a.transposed ? call.k : call.m) ||
      call.b.leading < (call.b.transposed ? call.n : call.k) || call.c.leading < call.m) {
    throw std::runtime_error("cuBLAS would refuse a leading dimension");
  }
  launch(call.batch * call.m * call.n, [&](int64_t index) {
    const int64_t row = index % call.m, column = index / call.m % call.n;
    const int64_t batch = index / call.m / call.n;
    double sum = 0;
    for (int64_t i = 0; i < call.k; ++i) {
      sum += get({call.a.data, call.element}, offset(call.a, batch, row, i)) *
             get({call.b.data, call.element}, offset(call.b, batch, i, column));
    }
    set({call.c.data, call.element}, offset(call.c, batch, row, column), sum);
  });
}

int64_t count_of(const Quad& sizes) { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }

Quad point_of(int64_t index, const Quad& sizes) {
  return {index / sizes[3] / sizes[2] / sizes[1], index / sizes[3] / sizes[2] % sizes[1],
          index / sizes[3] % sizes[2], index % sizes[3]};
}

void require_consistent(const ConvolutionCall& call) {
  const Quad &x = call.x.sizes, &w = call.filter.sizes, &y = call.y.sizes;
  for (int i = 0; i < 2; ++i) {
    const int64_t room = x[2 + i] + 2 * call.padding[i] - (w[2 + i] - 1) * call.dilation[i] - 1;
    if (y[2 + i] != room / call.stride[i] + 1 || x[1] != w[1] * call.groups || y[1] != w[0]) {
      throw LibraryError("cuDNN would refuse these sizes");
    }
  }
}

void convolve(const ConvolutionCall& call) {
  const Quad &x = call.x.sizes, &w = call.filter.sizes, &y = call.y.sizes;
  const auto offset = [&](const Quad& sizes, int64_t n, int64_t c, int64_t h, int64_t column) {
    return call.channels_first ? ((n * sizes[1] + c) * sizes[2] + h) * sizes[3] + column
                               : ((n * sizes[2] + h) * sizes[3] + column) * sizes[1] + c;
  };
  const std::array tensors = {call.x, call.filter, call.y};
  const int result = call.pass == Family::conv_forward         ? 2
                     : call.pass == Family::conv_backward_data ? 0
                                                               : 1;
  std::vector<double> sums(count_of(tensors[result].sizes));
  launch(count_of(y) * w[1] * w[2] * w[3], [&](int64_t index) {
    const auto [n, k, p, q] = point_of(index % count_of(y), y);
    const auto [unused, c, r, s] = point_of(index / count_of(y), w);
    const int64_t h = p * call.stride[0] + r * call.dilation[0] - call.padding[0];
    const int64_t column = q * call.stride[1] + s * call.dilation[1] - call.padding[1];
    if (h < 0 || h >= x[2] || column < 0 || column >= x[3]) return;
    const std::array at = {offset(x, n, k / (y[1] / call.groups) * w[1] + c, h, column),
                           offset(w, k, c, r, s), offset(y, n, k, p, q)};
    const int a = (result + 1) % 3, b = (result + 2) % 3;
    sums[at[result]] +=
        get({tensors[a].data, call.element}, at[a]) * get({tensors[b].data, call.element}, at[b]);
  });
  launch(static_cast<int64_t>(sums.size()), [&](int64_t i) {
    set({tensors[result].data, call.element}, i, sums[i]);
  });
}

class SimulatedRuntime : public Runtime {
 public:
  std::string hardware() const override { return "a simulated GPU"; }
  bool has_tf32() const override { return true; }

  // It starts as rubbish, and ends near a page that may not be touched.
  std::shared_ptr<void> allocate(int64_t bytes) override {
    constexpr int64_t kCapacity = 32 << 20, kPage = 1 << 16, kAlignment = 32;
    if (bytes > kCapacity) throw std::runtime_error(too_large(bytes, kCapacity, "GPU memory"));
    const int64_t usable = divide_up(bytes, kPage) * kPage;
    auto* pages = static_cast<char*>(
        mmap(nullptr, usable + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (pages == MAP_FAILED) throw std::bad_alloc();
    mprotect(pages + usable, kPage, PROT_NONE);
    char* start = pages + usable - divide_up(bytes, kAlignment) * kAlignment;
    std::memset(start, 0xFF, bytes);
    return {start, [=](void*) { munmap(pages, usable + kPage); }};
  }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override { return allocate(bytes); }
  void copy(void* to, const void* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
  void clear(void* memory, int64_t bytes) override { std::memset(memory, 0, bytes); }

  double time(const Step& step) override {
    const Stopwatch watch;
    step();
    return watch.seconds();
  }

  Step prepare(const GemmCall& call) override {
    return [call] { multiply(call); };
  }

  ChosenAlgorithm prepare(const ConvolutionCall& call, uint32_t rejected) override {
    if (rejected != 0) throw LibraryError("cuDNN has no algorithm for it");
    require_consistent(call);
    return {[call] { convolve(call); }, 1};
  }

  Step prepare(const SortCall& call) override {
    return [call] {
      std::copy_n(call.keys, call.count, call.sorted);
      for (int32_t row = 0; row < call.rows; ++row) {
        std::sort(call.sorted + call.starts[row], call.sorted + call.starts[row + 1],
                  std::greater());
      }
    };
  }
};

}  // namespace

void Lockstep::run(int size, const std::function<void(int)>& lane_body) {
  constexpr size_t kStack = 256 << 10;
  // makecontext() passes nothing but integers.
  static const std::function<void(int)>* body = nullptr;
  static int finished = 0;
  body = &lane_body;
  finished = 0;
  lanes_.resize(size);
  stacks_.resize(size * kStack);
  void (*const enter)(int) = [](int lane) {
    (*body)(lane);
    ++finished;
  };
  for (int lane = 0; lane < size; ++lane) {
    getcontext(&lanes_[lane]);
    lanes_[lane].uc_stack = {.ss_sp = &stacks_[lane * kStack], .ss_size = kStack};
    lanes_[lane].uc_link = &scheduler_;
    makecontext(&lanes_[lane], reinterpret_cast<void (*)()>(enter), 1, lane);
  }
  const auto take_turns = [&] {
    for (ucontext_t& lane : lanes_) swapcontext(&scheduler_, &lane);
    return finished == 0;
  };
  while (take_turns()) {
  }
  if (finished != size) throw std::logic_error("some threads of a team wait for others that ended");
}

std::unique_ptr<Runtime> open_runtime() { return std::make_unique<SimulatedRuntime>(); }

}  // namespace graphplace::replay::cuda
