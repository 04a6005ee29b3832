#include <omp.h>

#include <fstream>
#include <memory>
#include <string>

#include "replay/common/device.h"
#include "replay/cpu/cpu_job.h"

namespace graphplace::replay::cpu {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) {
      return line.substr(colon + 2, line.find_last_not_of(' ') - colon - 1);
    }
  }
  return "CPU";
}

class CpuDevice : public Device {
 public:
  std::string hardware() const override {
    const int threads = omp_get_max_threads();
    return processor_name() + ", " + std::to_string(threads) +
           (threads == 1 ? " thread" : " threads") + ", oneDNN " + onednn_version();
  }

  std::unique_ptr<Job> prepare(const abi::Request& request) override {
    switch (request.kernel.family) {
      case Family::gather:
        return std::make_unique<CpuJob>(gather_kernel(request));
      case Family::top_k:
        return std::make_unique<CpuJob>(top_k_kernel(request));
      case Family::add_n:
        return std::make_unique<CpuJob>(add_n_kernel(request));
      case Family::elementwise:
        return std::make_unique<CpuJob>(elementwise_kernel(request));
      case Family::update:
        return std::make_unique<CpuJob>(update_kernel(request));
      default:
        return onednn_job(request);
    }
  }
};

}  // namespace
}  // namespace graphplace::replay::cpu

const graphplace::replay::abi::Api* graphplace_replay_module() {
  return graphplace::replay::api_of<graphplace::replay::cpu::CpuDevice>();
}
