#include "replay/cuda/nvidia/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdio>
#include <memory>
#include <stdexcept>

namespace graphplace::replay::cuda {
namespace {

using std::filesystem::path;

// Where pip may have put packages: beside graphplace's own wheel, and on python3's path.
std::vector<path> package_folders() {
  std::vector<path> folders;
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(package_folders), &self);
  for (path folder = std::filesystem::absolute(self.dli_fname); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename().string().ends_with("-packages")) folders.push_back(folder);
  }
  // The first entry is the current folder, whose files must not be run.
  const std::unique_ptr<FILE, int (*)(FILE*)> python(
      popen(R"(python3 -c 'import sys; print(*sys.path[1:], sep="\n")' 2>/dev/null </dev/null)",
            "r"),
      pclose);
  for (std::array<char, 4096> line{};
       python && std::fgets(line.data(), line.size(), python.get()) != nullptr;) {
    const std::string_view text = line.data();
    folders.emplace_back(text.substr(0, text.find('\n')));
  }
  return folders;
}

// cuBLAS 13 loads beside an older driver, but cannot run.
std::vector<std::string> cublas_files() {
  int version = 0;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (void* ask = driver != nullptr ? dlsym(driver, "cuDriverGetVersion") : nullptr)
    reinterpret_cast<int (*)(int*)>(ask)(&version);
  if (version > 0 && version < 13000) return {"libcublas.so.12"};
  return {"libcublas.so.13", "libcublas.so.12"};
}

template <class Status>
std::string version_of(Status (*property)(libraryPropertyType, int*)) {
  int major = 0, minor = 0;
  property(MAJOR_VERSION, &major);
  property(MINOR_VERSION, &minor);
  return std::to_string(major) + "." + std::to_string(minor);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name, const std::vector<std::string>& files,
                             const std::vector<std::string>& folders) {
  std::string failure;
  const auto open_in = [&](const path& folder) {
    for (auto file = files.begin(); handle_ == nullptr && file != files.end(); ++file) {
      handle_ = dlopen((folder / *file).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ == nullptr && folder.is_absolute() && exists(folder / *file)) failure = dlerror();
    }
  };
  open_in("");
  if (handle_ == nullptr) {
    static const std::vector<path> packages = package_folders();
    for (const path& each : packages) {
      for (const std::string& folder : folders) open_in(each / "nvidia" / folder / "lib");
    }
  }
  if (handle_ == nullptr) {
    throw std::runtime_error(
        !failure.empty()
            ? failure
            : name + " is neither on the loader's path nor among python3's nvidia packages");
  }
  const link_map* loaded = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  path_ = loaded->l_name;
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw std::runtime_error(path_.string() + " lacks " + symbol);
  return address;
}

CublasLibrary::CublasLibrary()
    : SharedLibrary("cuBLAS 12 or 13", cublas_files(), {"cu13", "cublas"}) {}

CudnnLibrary::CudnnLibrary()
    : SharedLibrary("cuDNN 8 or 9", {"libcudnn.so.9", "libcudnn.so.8"}, {"cudnn"}) {}

const CublasLibrary& cublas() {
  static const CublasLibrary library;
  return library;
}

const CudnnLibrary& cudnn() {
  // It then finds cuBLAS's parts loaded, wherever they lie.
  cublas();
  static const CudnnLibrary library;
  return library;
}

std::string library_versions() {
  const std::string first = version_of(cublas().cublasGetProperty);
  return "cuBLAS " + first + ", cuDNN " + version_of(cudnn().cudnnGetProperty);
}

}  // namespace graphplace::replay::cuda
