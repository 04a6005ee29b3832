// cuDNN itself checks our descriptors. That needs the library, but no GPU.

#include "replay/cuda/nvidia/cudnn_descriptors.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <iostream>

#include "replay/common/conventions.h"
#include "replay/engine/kernels.h"

namespace graphplace::replay::test {
namespace {

void check_output_size(const Kernel& kernel) {
  const cuda::ConvolutionCall call = cuda::convolution_call(kernel, nullptr, nullptr, nullptr);
  const cuda::CudnnDescriptors described(call);
  std::vector<int> found(call.is_volume ? 5 : 4);
  REQUIRE(cuda::cudnn().cudnnGetConvolutionNdForwardOutputDim(
              described.convolution.get(), described.x.get(), described.filter.get(),
              static_cast<int>(found.size()), found.data()) == CUDNN_STATUS_SUCCESS);
  if (!call.is_volume) found.insert(found.begin() + 2, 1);
  CHECK(std::ranges::equal(found, call.y.sizes));
}

// It comes first, as python3 is asked only once.
TEST_CASE("a library that the loader lacks is found in pip's nvidia packages") {
  namespace fs = std::filesystem;
  const fs::path site = fs::temp_directory_path() / ("graphplace-" + std::to_string(getpid()));
  const fs::path file = site / "nvidia/second/lib/libmade_up.so.12";
  fs::create_directories(file.parent_path());
  fs::copy_file(cuda::SharedLibrary("zlib", {"libz.so.1"}, {}).file(), file);
  const char* before = std::getenv("PYTHONPATH");
  setenv("PYTHONPATH", (site.string() + (before ? ":" + std::string(before) : "")).c_str(), 1);
  const std::vector<std::string> files = {"libmade_up.so.13", "libmade_up.so.12"};
  CHECK(cuda::SharedLibrary("it", files, {"first", "second"}).file() == file);
  CHECK_THROWS_WITH(cuda::SharedLibrary("it", {"libmade_up.so.11"}, {"second"}),
                    "it is neither on the loader's path nor among python3's nvidia packages");
  fs::remove_all(site);
}

TEST_CASE("cuBLAS and cuDNN have every call that we make") {
  std::cout << cuda::library_versions() << "\n"
            << cuda::cublas().file() << "\n"
            << cuda::cudnn().file() << "\n";
  CHECK(cuda::library_versions().starts_with("cuBLAS 1"));
}

TEST_CASE("cuDNN finds the sizes that we do") {
  for (const Image& each : convolutions()) {
    for (const Element element : kFloating) {
      for (const bool channels_first : {false, true}) {
        INFO(each.in_channels, " to ", each.out_channels, " in ", name_of(element));
        Image op = each;
        op.channels_first = channels_first;
        check_output_size(in(element, image(Family::conv_forward, op)).kernel);
      }
    }
  }
}

}  // namespace
}  // namespace graphplace::replay::test
