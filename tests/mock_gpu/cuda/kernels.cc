// Kernels do nothing, but for the three with which TensorFlow computes shapes on a GPU.
#include <cstdio>
#include <functional>
#include <map>
#include <numeric>
#include <string_view>

#include "mock.h"

namespace mock {

struct Dimensions {
  unsigned x, y, z;
};

namespace {

constexpr int kLargestShape = 64;

auto& kernel_names = *new std::map<const void*, std::string_view>;

template <class T>
struct SmallArray {  // How TensorFlow hands a kernel an array.
  int size;
  T inside[8];
  const T* outside;
  T operator[](int i) const { return size <= 8 ? inside[i] : outside[i]; }
};

template <class T>
const T& Argument(void** arguments, int i) {
  return *static_cast<T*>(arguments[i]);
}

void Stitch(void** arguments) {
  const int row = Argument<int>(arguments, 0), count = Argument<int>(arguments, 1);
  const auto& sources = Argument<SmallArray<int>>(arguments, 2);
  const auto& rows = Argument<SmallArray<const int*>>(arguments, 3);
  for (int i = 0; count <= kLargestShape && i < count; ++i) {
    if (sources[i / row] >= 0) Argument<int*>(arguments, 4)[i] = rows[sources[i / row]][i % row];
  }
}

void Gather(void** arguments) {
  const int64_t choices = Argument<int64_t>(arguments, 3), row = Argument<int64_t>(arguments, 5);
  const int64_t count = Argument<int64_t>(arguments, 6);
  for (int i = 0; row == 1 && count <= kLargestShape && i < count; ++i) {
    const int index = Argument<int*>(arguments, 1)[i];
    Argument<int*>(arguments, 2)[i] =
        0 <= index && index < choices ? Argument<int*>(arguments, 0)[index] : 0;
  }
}

void Product(void** arguments) {
  const unsigned* values = Argument<unsigned*>(arguments, 0);
  *Argument<unsigned*>(arguments, 1) =
      std::accumulate(values, values + Argument<int>(arguments, 2), 1u, std::multiplies());
}

int Launch(const void* kernel, void** arguments) {
  const std::string_view name = kernel_names.at(kernel);
  const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  if (has("DynamicStitchKernelIiE"))
    Stitch(arguments);
  else if (has("GatherOpKernelINS_13AlignedVectorIiLi1EEEiLb1EEE"))
    Gather(arguments);
  else if (has("BlockReduceKernelIPi") && has("ProdIi"))
    Product(arguments);
  else if (trace)
    std::fprintf(stderr, "mock: kernel %s\n", name.data());
  return 0;
}

}  // namespace

MOCK(__cudaRegisterFunction, void*, const void* kernel, const char* name) {
  return kernel_names[kernel] = name, 0;
}
MOCK(cudaLaunchKernel, const void* kernel, Dimensions, Dimensions, void** arguments) {
  return Launch(kernel, arguments);
}

}  // namespace mock
