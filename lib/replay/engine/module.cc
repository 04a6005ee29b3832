#include "replay/engine/module.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace graphplace::replay {
namespace {

const abi::Api& compatible(const abi::Api& api, const std::string& name) {
  if (api.version != abi::kVersion || api.request_bytes != sizeof(abi::Request)) {
    throw std::runtime_error("the " + name + " module is from another version of graphplace");
  }
  return api;
}

// With symbolic links followed.
std::filesystem::path program_path() {
  std::error_code failure;
  std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", failure);
  if (!failure) return path;
  // A chroot may have no /proc. This is the name that the program was started by.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
}

}  // namespace

// In a build folder it lies next to the program, and once installed in ../lib/graphplace.
std::filesystem::path module_path(const std::string& name) {
  const std::string file = "graphplace-" + name + ".so";
  const std::filesystem::path folder = program_path().parent_path();
  if (std::filesystem::exists(folder / file)) return folder / file;
  return folder.parent_path() / "lib" / "graphplace" / file;
}

const abi::Api& load_module(const std::filesystem::path& path) {
  // By default OpenMP's idle threads spin for milliseconds. On a busy machine that starves the one
  // with work left, and every short kernel then takes a whole tick of the scheduler.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) setenv("GOMP_SPINCOUNT", "2000", /*replace=*/0);
  // Never closed: OpenMP's threads would go on running in code that is gone.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, abi::kEntryPoint) : nullptr;
  if (entry == nullptr) throw std::runtime_error(dlerror());
  return *reinterpret_cast<const abi::Api* (*)()>(entry)();
}

Module::Module(std::string name, const abi::Api& api, int threads)
    : api_(&compatible(api, name)), name_(std::move(name)), device_(nullptr, api_->close) {
  abi::Text hardware{};
  abi::Text error{};
  device_.reset(api_->open(threads, &hardware, &error));
  if (!device_) throw std::runtime_error(error.chars);
  hardware_ = hardware.chars;
}

Module::Job Module::prepare(const abi::Request& request, abi::Notes& notes) {
  abi::Text error{};
  return {*api_, api_->prepare(device_.get(), &request, &notes, &error), error};
}

Module::Job Module::prepare(abi::Probe probe, int64_t spare_bytes, double& amount) {
  abi::Text error{};
  return {*api_, api_->prepare_probe(device_.get(), probe, spare_bytes, &amount, &error), error};
}

Module::Job::Job(const abi::Api& api, void* handle, const abi::Text& error)
    : api_(&api), handle_(handle, api.release) {
  if (handle == nullptr) throw std::runtime_error(error.chars);
}

double Module::Job::run() {
  abi::Text error{};
  double seconds = 0;
  if (!api_->run(handle_.get(), &seconds, &error)) throw std::runtime_error(error.chars);
  return seconds;
}

void Module::Job::fetch() {
  abi::Text error{};
  if (!api_->fetch(handle_.get(), &error)) throw std::runtime_error(error.chars);
}

}  // namespace graphplace::replay
