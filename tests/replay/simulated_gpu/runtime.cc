// CUDA's runtime and driver, on the host.

#include "replay/cuda/runtime.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "replay/common/stopwatch.h"
#include "replay/simulated_gpu/libraries.h"

namespace graphplace::replay::cuda {
namespace {

class SimulatedRuntime : public Runtime {
 public:
  std::string hardware() const override { return "a simulated GPU"; }
  abi::Card card() const override { return {int64_t{16} << 30, 8.6}; }
  bool has_tf32() const override { return true; }
  int64_t cache_bytes() const override { return 0; }

  // It starts as rubbish, and ends near a page that may not be touched.
  std::shared_ptr<void> allocate(int64_t bytes) override {
    constexpr int64_t kCapacity = 1 << 30, kPage = 1 << 16, kAlignment = 32;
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
    return {[call] { convolve(call); }, 1, fuses_relu(call)};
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

std::unique_ptr<Runtime> open_runtime() { return std::make_unique<SimulatedRuntime>(); }

}  // namespace graphplace::replay::cuda

// Under the name libcuda.so.1, this module is also the driver that the program looks for.
extern "C" [[gnu::visibility("default")]] int cuInit(unsigned) { return 0; }
extern "C" [[gnu::visibility("default")]] int cuGetErrorString(int, const char**) { return 0; }
