#include "replay/engine/module.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "graphplace/error.h"
#include "replay/engine/limits.h"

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

// Why a back end cannot be used. It becomes an Error, or the reason for a fallback.
struct Unavailable {
  std::string cause, fix;
};

// Asks the driver itself, so that the reason is the same with and without the module.
void require_gpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (driver == nullptr) {
    throw Unavailable{"no NVIDIA driver (libcuda.so.1) was found",
                      "run on a machine with an NVIDIA GPU and its driver"};
  }
  const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto describe =
      reinterpret_cast<int (*)(int, const char**)>(dlsym(driver, "cuGetErrorString"));
  if (init == nullptr || describe == nullptr) {
    throw Unavailable{"libcuda.so.1 is not an NVIDIA driver", "reinstall the driver"};
  }
  constexpr int kSuccess = 0, kNoDevice = 100;
  const int status = init(0);
  if (status == kSuccess) return;
  if (status == kNoDevice) {
    throw Unavailable{"the NVIDIA driver sees no GPU", "check nvidia-smi and CUDA_VISIBLE_DEVICES"};
  }
  const char* text = nullptr;
  describe(status, &text);
  throw Unavailable{"the NVIDIA driver did not start: " +
                        (text != nullptr ? text : "CUDA error " + std::to_string(status)),
                    "check nvidia-smi"};
}

// `needs` is what the build looks for, and `fix` is for a module that does not open.
// `check_hardware` runs before anything is loaded.
std::unique_ptr<Module> open_module(const std::string& name, const std::string& needs,
                                    const std::string& fix, int threads, void (*check_hardware)()) {
  try {
    check_hardware();
    const std::filesystem::path path = module_path(name);
    if (!std::filesystem::exists(path)) {
      throw Unavailable{path.filename().string() + " is missing; building it needs " + needs,
                        "install or build it, and keep it next to the program or in " +
                            path.parent_path().string()};
    }
    return std::make_unique<Module>(name, load_module(path), threads);
  } catch (const std::runtime_error& failure) {
    throw Unavailable{failure.what(), fix};
  }
}

std::unique_ptr<Module> open_cpu(int threads) {
  try {
    return open_module("cpu", "oneDNN and OpenMP",
                       "install what is missing, or build graphplace again on this machine",
                       threads, [] {});
  } catch (const Unavailable& why) {
    throw Error("the CPU back end", why.cause, why.fix);
  }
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
  device_.reset(api_->open(threads, threads_in_quota().value_or(INT32_MAX), &hardware, &error));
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

Backends open_backends(Backend choice, int threads) {
  Backends backends;
  try {
    if (choice != Backend::cpu)
      backends.gpu = open_module(
          "cuda", "nvcc, cuBLAS and cuDNN",
          "install what is missing, as `pip install nvidia-cudnn-cu13` does cuDNN and cuBLAS", 0,
          require_gpu);
  } catch (const Unavailable& why) {
    if (choice == Backend::cuda) {
      throw Error("--backend cuda", why.cause, why.fix + ", or pass --backend cpu");
    }
    backends.fallback_reason = why.cause;
  }
  if (choice != Backend::cuda) backends.cpu = open_cpu(threads);
  return backends;
}

}  // namespace graphplace::replay
