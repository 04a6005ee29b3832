#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "replay/common/abi.h"
#include "replay/cuda/library_calls.h"

namespace graphplace::replay::cuda {

inline constexpr int kWarpThreads = 32, kBlockThreads = 256;

// Queues its work on the default stream, and need not wait for it. It owns its workspace.
using Step = std::function<void()>;

// A library refused a call that should have worked. Lack of memory or hardware is no such error.
struct LibraryError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ChosenAlgorithm {
  Step step;
  uint32_t bit;  // As `abi::Notes::algorithm`.
  bool has_bias_and_relu = false;
};

// All that the back end asks of NVIDIA's libraries. nvidia/ passes it on to them; the tests have
// one that runs on the host. What fails throws std::runtime_error.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual std::string hardware() const = 0;
  virtual abi::Card card() const = 0;
  // Whether float32 products and convolutions run in TF32, as they do in TensorFlow.
  virtual bool has_tf32() const = 0;
  virtual int64_t cache_bytes() const = 0;

  // Aligned for any vector load.
  virtual std::shared_ptr<void> allocate(int64_t bytes) = 0;
  // Host memory that the GPU copies from and to at full speed.
  virtual std::shared_ptr<void> allocate_pinned(int64_t bytes) = 0;
  // Either side may be the host. A copy to the host has ended when this returns.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void clear(void* memory, int64_t bytes) = 0;

  // Empties the cache, then gives the seconds that the GPU took for the step.
  virtual double time(const Step& step) = 0;

  virtual Step prepare(const GemmCall& call) = 0;
  virtual ChosenAlgorithm prepare(const ConvolutionCall& call, uint32_t rejected) = 0;
  virtual Step prepare(const SortCall& call) = 0;
};

// Of the first visible GPU.
std::unique_ptr<Runtime> open_runtime();

}  // namespace graphplace::replay::cuda
