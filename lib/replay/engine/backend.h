#pragma once

#include <memory>
#include <string>

namespace graphplace::replay {

class Module;

enum class BackendChoice { automatic, cpu, cuda };

// A processor that kernels run on, reached through a module that is loaded on demand.
class Backend {
 public:
  // Throws Error if the wanted back end is missing or has no device.
  static Backend open(BackendChoice choice);

  Backend(Backend&& other) noexcept;
  Backend& operator=(Backend&& other) noexcept;
  ~Backend();

  // "cpu" or "cuda".
  std::string name() const;
  // For example "AMD EPYC, 2 threads, oneDNN 2.6.3".
  std::string hardware() const;
  // Why `automatic` fell back to the CPU; empty if it did not.
  const std::string& fallback_reason() const { return fallback_reason_; }

  Module& module() { return *module_; }

 private:
  Backend(std::unique_ptr<Module> module, std::string fallback_reason);

  std::unique_ptr<Module> module_;
  std::string fallback_reason_;
};

}  // namespace graphplace::replay
