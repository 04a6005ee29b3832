#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "replay/common/abi.h"

// The program's side of abi.h. What fails throws std::runtime_error with the module's reason.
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
    // The seconds that `calls` calls took together.
    double run(int64_t calls);
    void fetch();

   private:
    friend class Module;
    Job(const abi::Api& api, void* handle) : api_(&api), handle_(handle, api.release) {}

    const abi::Api* api_;
    std::unique_ptr<void, void (*)(void*)> handle_;
  };

  Module(std::string name, const abi::Api& api);

  const std::string& name() const { return name_; }
  const std::string& hardware() const { return hardware_; }

  Job prepare(const abi::Request& request);

 private:
  const abi::Api* api_;
  std::string name_, hardware_;
  std::unique_ptr<void, void (*)(void*)> device_;
};

}  // namespace graphplace::replay
