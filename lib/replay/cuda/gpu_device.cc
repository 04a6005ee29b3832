#include <algorithm>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

#include "replay/common/device.h"
#include "replay/common/dispatch.h"
#include "replay/cuda/gpu_job.h"

namespace graphplace::replay::cuda {
namespace {

class GpuDevice : public Device {
 public:
  GpuDevice(int /*threads*/, int /*quota*/) {}

  std::string hardware() const override { return runtime_->hardware(); }
  abi::Card card() const override { return runtime_->card(); }

  std::unique_ptr<Job> prepare(const abi::Request& request) override {
    auto job = std::make_unique<GpuJob>(request, *runtime_);
    try {
      set_up(*job);
    } catch (const LibraryError&) {
      // Failing here would skip the kernel, and a broken library would pass.
      job->add_step([failure = std::current_exception()] { std::rethrow_exception(failure); });
    }
    return job;
  }

  std::unique_ptr<Job> prepare(abi::Probe probe, int64_t spare_bytes, double& amount) override {
    if (probe == abi::Probe::arithmetic) throw std::invalid_argument("a large product shows that");
    const bool crosses = probe == abi::Probe::upload || probe == abi::Probe::download;
    // Far more than the cache holds.
    const int64_t bytes =
        crosses ? 64 << 20 : std::clamp<int64_t>(20 * runtime_->cache_bytes(), 64 << 20, 1 << 30);
    if (crosses) require_spare(spare_bytes, bytes);
    auto job = std::make_unique<GpuJob>(abi::Request{}, *runtime_);
    void* here = job->allocate<char>(bytes);
    amount = static_cast<double>(probe == abi::Probe::copy ? 2 * bytes : bytes);
    if (probe == abi::Probe::read) {
      add_read(*job, {here}, bytes / size_of(Element::float32));
    } else if (probe == abi::Probe::write) {
      job->add_step([=, &runtime = *runtime_] { runtime.clear(here, bytes); });
    } else {
      const auto there = crosses ? runtime_->allocate_pinned(bytes) : runtime_->allocate(bytes);
      job->add_step([=, &runtime = *runtime_] {
        const bool is_download = probe == abi::Probe::download;
        runtime.copy(is_download ? there.get() : here, is_download ? here : there.get(), bytes);
      });
    }
    return job;
  }

 private:
  std::unique_ptr<Runtime> runtime_ = open_runtime();
};

}  // namespace
}  // namespace graphplace::replay::cuda

const graphplace::replay::abi::Api* graphplace_replay_module() {
  return graphplace::replay::api_of<graphplace::replay::cuda::GpuDevice>();
}
