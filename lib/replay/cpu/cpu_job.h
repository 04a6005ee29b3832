#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "replay/common/device.h"

namespace graphplace::replay::cpu {

class CpuJob : public Job {
 public:
  using Step = std::function<void()>;

  // `collect` is for a kernel that does not write straight into the request's buffers.
  explicit CpuJob(Step call, Step collect = nullptr)
      : call_(std::move(call)), collect_(std::move(collect)) {}

  double run(int64_t calls) override {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < calls; ++i) call_();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void fetch() override {
    if (collect_) collect_();
  }

 private:
  Step call_, collect_;
};

template <class Element = float>
Element* buffer(const abi::Request& request, int64_t index) {
  return static_cast<Element*>(request.buffers[index].data);
}

// Our own kernels.
CpuJob::Step elementwise_kernel(const abi::Request& request);
CpuJob::Step update_kernel(const abi::Request& request);
CpuJob::Step add_n_kernel(const abi::Request& request);
CpuJob::Step gather_kernel(const abi::Request& request);
CpuJob::Step top_k_kernel(const abi::Request& request);

// Matmul, convolution, batch norm and pooling.
std::unique_ptr<Job> onednn_job(const abi::Request& request);
std::string onednn_version();

}  // namespace graphplace::replay::cpu
