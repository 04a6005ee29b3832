#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "graphplace/options.h"
#include "replay/common/abi.h"

// Finds and opens the back ends: the program's side of abi.h. What fails in a module throws
// std::runtime_error with its reason.
namespace graphplace::replay {

// Where the module of back end `name` lies: next to the running program.
std::filesystem::path module_path(const std::string& name);

// The module stays loaded until the program ends.
const abi::Api& load_module(const std::filesystem::path& path);

// A module with its device open.
class Module {
 public:
  // A kernel that is ready to run.
  class Job {
   public:
    // The seconds that one call took, with cold caches.
    double run();
    void fetch();

   private:
    friend class Module;
    Job(const abi::Api& api, void* handle, const abi::Text& error);

    const abi::Api* api_;
    std::unique_ptr<void, void (*)(void*)> handle_;
  };

  // 0 threads means one for each core that the CPU quota pays for.
  Module(std::string name, const abi::Api& api, int threads = 0);

  const std::string& name() const { return name_; }
  const std::string& hardware() const { return hardware_; }
  abi::Card card() const { return api_->card(device_.get()); }

  Job prepare(const abi::Request& request, abi::Notes& notes);
  Job prepare(abi::Probe probe, int64_t spare_bytes, double& amount);

 private:
  const abi::Api* api_;
  std::string name_, hardware_;
  std::unique_ptr<void, void (*)(void*)> device_;
};

// The processors that kernels may run on. At least one is there.
struct Backends {
  std::unique_ptr<Module> cpu, gpu;
  std::string fallback_reason;  // Why `automatic` found no GPU; empty if it did.
};

// Throws Error if a back end that is needed is missing or has no device.
Backends open_backends(Backend choice, int threads = 0);

}  // namespace graphplace::replay
