#include "replay/engine/backend.h"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>
#include <utility>

#include "base/error.h"
#include "replay/engine/module.h"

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
std::unique_ptr<Module> open_module(const std::string& name, const std::string& needs,
                                    void (*check_hardware)()) {
  try {
    const std::filesystem::path path = module_path(name);
    if (!std::filesystem::exists(path)) {
      throw Unavailable{path.filename().string() + " is missing; building it needs " + needs,
                        "install those and build again, or copy it next to the program"};
    }
    check_hardware();
    return std::make_unique<Module>(name, load_module(path));
  } catch (const std::runtime_error& failure) {
    throw Unavailable{failure.what(), "build graphplace again with this machine's " + needs};
  }
}

std::unique_ptr<Module> open_cuda() {
  return open_module("cuda", "nvcc, cuBLAS and cuDNN", require_gpu);
}

std::unique_ptr<Module> open_cpu() {
  try {
    return open_module("cpu", "oneDNN and OpenMP", [] {});
  } catch (const Unavailable& why) {
    throw Error("the CPU back end", why.cause, why.fix);
  }
}

}  // namespace

Backend Backend::open(BackendChoice choice) {
  if (choice == BackendChoice::cpu) return {open_cpu(), ""};
  try {
    return {open_cuda(), ""};
  } catch (const Unavailable& why) {
    if (choice == BackendChoice::automatic) return {open_cpu(), why.cause};
    throw Error("--backend cuda", why.cause, why.fix + ", or pass --backend cpu");
  }
}

Backend::Backend(std::unique_ptr<Module> module, std::string fallback_reason)
    : module_(std::move(module)), fallback_reason_(std::move(fallback_reason)) {}

Backend::Backend(Backend&& other) noexcept = default;
Backend& Backend::operator=(Backend&& other) noexcept = default;
Backend::~Backend() = default;

std::string Backend::name() const { return module_->name(); }
std::string Backend::hardware() const { return module_->hardware(); }

}  // namespace graphplace::replay
