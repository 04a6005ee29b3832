#pragma once

#include <cublas_v2.h>
#include <cudnn.h>

#include <filesystem>
#include <string>
#include <vector>

// cuBLAS and cuDNN are loaded at run time, so one build takes those of CUDA 12 or 13, wherever they
// lie.
namespace graphplace::replay::cuda {

class SharedLibrary {
 public:
  // Tries each of `files` on the loader's path, and then in each of the `folders` of pip's `nvidia`
  // packages. It stays loaded. Throws std::runtime_error.
  SharedLibrary(const std::string& name, const std::vector<std::string>& files,
                const std::vector<std::string>& folders);

  const std::filesystem::path& file() const { return path_; }

 protected:
  void* find(const char* symbol) const;

 private:
  void* handle_ = nullptr;
  std::filesystem::path path_;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member of that name.
#define GP_IMPORT(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))

struct CublasLibrary : SharedLibrary {
  CublasLibrary();

  // In C++ the header overloads these two, so their types are written out.
  using Gemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                  int, const void*, const void*, cudaDataType, int, const void*,
                                  cudaDataType, int, const void*, void*, cudaDataType, int,
                                  cublasComputeType_t, cublasGemmAlgo_t);
  using BatchedGemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int,
                                         int, int, const void*, const void*, cudaDataType, int,
                                         long long, const void*, cudaDataType, int, long long,
                                         const void*, void*, cudaDataType, int, long long, int,
                                         cublasComputeType_t, cublasGemmAlgo_t);
  static_assert(requires {
    static_cast<Gemm>(&::cublasGemmEx);
    static_cast<BatchedGemm>(&::cublasGemmStridedBatchedEx);
  });

  Gemm cublasGemmEx = reinterpret_cast<Gemm>(find("cublasGemmEx"));
  BatchedGemm cublasGemmStridedBatchedEx =
      reinterpret_cast<BatchedGemm>(find("cublasGemmStridedBatchedEx"));
  GP_IMPORT(cublasCreate_v2);
  GP_IMPORT(cublasDestroy_v2);
  GP_IMPORT(cublasGetProperty);
  GP_IMPORT(cublasGetStatusString);
  GP_IMPORT(cublasSetMathMode);
};

// Its legacy calls, which cuDNN 8 and 9 both have.
struct CudnnLibrary : SharedLibrary {
  CudnnLibrary();

  GP_IMPORT(cudnnGetErrorString);
  GP_IMPORT(cudnnGetProperty);
  GP_IMPORT(cudnnCreate);
  GP_IMPORT(cudnnDestroy);
  GP_IMPORT(cudnnCreateTensorDescriptor);
  GP_IMPORT(cudnnDestroyTensorDescriptor);
  GP_IMPORT(cudnnSetTensorNdDescriptor);
  GP_IMPORT(cudnnCreateFilterDescriptor);
  GP_IMPORT(cudnnDestroyFilterDescriptor);
  GP_IMPORT(cudnnSetFilterNdDescriptor);
  GP_IMPORT(cudnnCreateConvolutionDescriptor);
  GP_IMPORT(cudnnDestroyConvolutionDescriptor);
  GP_IMPORT(cudnnSetConvolutionNdDescriptor);
  GP_IMPORT(cudnnSetConvolutionGroupCount);
  GP_IMPORT(cudnnSetConvolutionMathType);
  GP_IMPORT(cudnnGetConvolutionNdForwardOutputDim);
  GP_IMPORT(cudnnCreateActivationDescriptor);
  GP_IMPORT(cudnnDestroyActivationDescriptor);
  GP_IMPORT(cudnnSetActivationDescriptor);
  GP_IMPORT(cudnnConvolutionBiasActivationForward);
  GP_IMPORT(cudnnFindConvolutionForwardAlgorithm);
  GP_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  GP_IMPORT(cudnnConvolutionForward);
  GP_IMPORT(cudnnFindConvolutionBackwardDataAlgorithm);
  GP_IMPORT(cudnnGetConvolutionBackwardDataWorkspaceSize);
  GP_IMPORT(cudnnConvolutionBackwardData);
  GP_IMPORT(cudnnFindConvolutionBackwardFilterAlgorithm);
  GP_IMPORT(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  GP_IMPORT(cudnnConvolutionBackwardFilter);
};

#undef GP_IMPORT

// Each is loaded by its first call.
const CublasLibrary& cublas();
const CudnnLibrary& cudnn();

// Such as "cuBLAS 12.9, cuDNN 9.19".
std::string library_versions();

}  // namespace graphplace::replay::cuda
