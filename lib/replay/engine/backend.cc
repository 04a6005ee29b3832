#include "replay/engine/backend.h"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

#include "graphplace/error.h"

namespace graphplace::replay {
namespace {

// Why a back end cannot be used. It becomes an Error, or the reason for a fallback.
struct Unavailable {
  std::string cause, fix;
};

// Asks the driver itself: loading the module would first load hundreds of megabytes of cuBLAS.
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
  constexpr int kSuccess = 0;
  constexpr int kNoDevice = 100;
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

// `needs` is what the build looks for; `check_hardware` runs before anything is loaded.
std::unique_ptr<Module> open_module(const std::string& name, const std::string& needs, int threads,
                                    void (*check_hardware)()) {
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
    throw Unavailable{
        failure.what(),
        "install what is missing, or build graphplace again with this machine's " + needs};
  }
}

std::unique_ptr<Module> open_cuda() {
  return open_module("cuda", "nvcc, cuBLAS and cuDNN", 0, require_gpu);
}

std::unique_ptr<Module> open_cpu(int threads) {
  try {
    return open_module("cpu", "oneDNN and OpenMP", threads, [] {});
  } catch (const Unavailable& why) {
    throw Error("the CPU back end", why.cause, why.fix);
  }
}

}  // namespace

Backends open_backends(Backend choice, int threads) {
  Backends backends;
  try {
    if (choice != Backend::cpu) backends.gpu = open_cuda();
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
