// cuBLAS and cuDNN, which ask for no workspace.
#include <cudnn.h>

#include <map>
#include <vector>

#include "mock.h"

namespace mock {

// A cuDNN descriptor only remembers its attributes.
struct Attribute {
  int64_t count;
  std::vector<char> bytes;
};
using Descriptor = std::map<int, Attribute>;

namespace {

constexpr int kCudnnVersion = kCudaVersion < 12000 ? 80900 : 91000;

size_t ElementBytes(int type) {
  switch (type) {
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
      return 8;
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
      return 1;
    default:
      return 4;
  }
}

}  // namespace

// cuBLAS: one algorithm, without workspace.
MOCK(cublasGetVersion_v2, void*, int* out) { return Set(out, kCudaVersion * 10); }
MOCK(cublasGetProperty, int, int* out) { return Set(out, kCudaVersion / 1000); }
MOCK(cublasGetMathMode, void*, int* out) { return Set(out, 0); }
MOCK(cublasGetPointerMode_v2, void*, int* out) { return Set(out, 0); }
MOCK(cublasLtMatmulAlgoGetHeuristic, void*, void*, void*, void*, void*, void*, void*, int,
     char* results, int* count) {
  constexpr size_t kResultBytes = 96;
  return Fill<char>(results, 0, kResultBytes) + Set(count, 1);
}

// cuDNN: one engine for every graph of operations.
MOCK_AS(size_t, cudnnGetVersion, void) {
  return kCudnnVersion < 90000 ? 8000 + kCudnnVersion % 10000 : kCudnnVersion;
}
MOCK_AS(size_t, cudnnGetCudartVersion, void) { return kCudaVersion; }
MOCK_AS(const char*, cudnnGetErrorString, int) { return "error in the mock cuDNN"; }
MOCK(cudnnGetProperty, int part, int* out) {
  return Set(out, part == MAJOR_VERSION   ? kCudnnVersion / 10000
                  : part == MINOR_VERSION ? kCudnnVersion / 100 % 100
                                          : 0);
}
MOCK(cudnnBackendCreateDescriptor, int, Descriptor** out) { return Set(out, new Descriptor); }
MOCK(cudnnBackendDestroyDescriptor, Descriptor* descriptor) { return delete descriptor, 0; }

MOCK(cudnnBackendSetAttribute, Descriptor* descriptor, int name, int type, int64_t count,
     const char* values) {
  (*descriptor)[name] = {count, {values, values + count * ElementBytes(type)}};
  return 0;
}

MOCK(cudnnBackendGetAttribute, Descriptor* descriptor, int name, int type, int64_t room,
     int64_t* count, void* out) {
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS || name == CUDNN_ATTR_ENGINECFG_ENGINE)
    return Set(count, 1);
  const auto number = [&](int64_t value) {
    return Set(count, 1) + Set(static_cast<int64_t*>(out), value);
  };
  if (name == CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT) return number(1);
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) return number(0);
  const auto found = descriptor->find(name);
  if (found == descriptor->end()) return type == CUDNN_TYPE_INT64 ? number(0) : Set(count, 0);
  if (out && type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    Copy(out, found->second.bytes.data(), std::min(room, found->second.count) * ElementBytes(type));
  }
  return Set(count, found->second.count);
}

}  // namespace mock
