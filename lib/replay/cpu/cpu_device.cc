#include <omp.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <string>

#include "replay/common/device.h"
#include "replay/common/dispatch.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"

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
  CpuDevice(int threads, int quota) {
    static const int by_default = omp_get_max_threads();
    omp_set_num_threads(threads > 0 ? threads : std::min(by_default, quota));
  }

  std::string hardware() const override {
    const int threads = omp_get_max_threads();
    const char* vectors = kVectorIsa == VectorIsa::avx512 ? ", AVX-512"
                          : kVectorIsa == VectorIsa::avx2 ? ", AVX2"
                                                          : "";
    return processor_name() + ", " + std::to_string(threads) +
           (threads == 1 ? " thread" : " threads") + vectors + ", oneDNN " + onednn_version();
  }

  std::unique_ptr<Job> prepare(const abi::Request& request) override {
    auto job = std::make_unique<CpuJob>(request);
    set_up(*job);
    return job;
  }

  std::unique_ptr<Job> prepare(abi::Probe probe, int64_t spare_bytes, double& amount) override {
    auto job = std::make_unique<CpuJob>(abi::Request{.spare_bytes = spare_bytes});
    amount = set_up_probe(probe, *job);
    return job;
  }
};

}  // namespace
}  // namespace graphplace::replay::cpu

const graphplace::replay::abi::Api* graphplace_replay_module() {
  return graphplace::replay::api_of<graphplace::replay::cpu::CpuDevice>();
}
