#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

#include "replay/common/device.h"
#include "replay/common/dispatch.h"
#include "replay/cuda/gpu_job.h"

namespace graphplace::replay::cuda {
namespace {

bool rounds_to_tf32(const GpuJob& job) {
  return job.kernel().element == Element::float32 && job.runtime().has_tf32();
}

}  // namespace

void set_up_matmul(GpuJob& job) {
  job.notes.rounds_to_tf32 = rounds_to_tf32(job);
  const std::vector<Array> arrays = job.upload_range(0, 3);
  job.add_step(job.runtime().prepare(
      gemm_call(job.kernel(), arrays[0].data, arrays[1].data, arrays[2].data)));
}

void set_up_convolution(GpuJob& job) {
  const Image& op = job.kernel().image;
  const Array x = job.upload(0, padded_input(op)), filter = job.upload(1, transposed_filter(op));
  const ChosenAlgorithm chosen =
      job.runtime().prepare(convolution_call(job.kernel(), x.data, filter.data, job.upload(2).data),
                            job.rejected_algorithms());
  job.notes.rounds_to_tf32 = rounds_to_tf32(job);
  job.notes.algorithm = chosen.bit;
  job.add_step(chosen.step);
}

namespace {

class GpuDevice : public Device {
 public:
  explicit GpuDevice(int /*threads*/) {}

  std::string hardware() const override { return runtime_->hardware(); }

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
    const bool is_local = probe == abi::Probe::copy;
    // Far more than any GPU's cache holds.
    const int64_t bytes = is_local ? 512 << 20 : 64 << 20;
    if (!is_local) require_spare(spare_bytes, bytes);
    auto job = std::make_unique<GpuJob>(abi::Request{}, *runtime_);
    void* here = job->allocate<char>(bytes);
    const auto there = is_local ? runtime_->allocate(bytes) : runtime_->allocate_pinned(bytes);
    job->add_step([=, &runtime = *runtime_] {
      const bool is_download = probe == abi::Probe::download;
      runtime.copy(is_download ? there.get() : here, is_download ? here : there.get(), bytes);
    });
    amount = static_cast<double>(is_local ? 2 * bytes : bytes);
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
