// Our own kernels for the GPU.

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <limits>
#include <stdexcept>
#include <vector>

#include "replay/common/broadcast.h"
#include "replay/common/formulas.h"
#include "replay/common/optimizers.h"
#include "replay/common/rank_key.h"
#include "replay/cuda/cuda_job.h"

namespace graphplace::replay::cuda {
namespace {

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;

int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

template <class Body>
__global__ void each_index(int64_t count, const Body body) {
  const int64_t step = int64_t{gridDim.x} * kBlockThreads;
  for (int64_t i = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; i < count; i += step) body(i);
}

template <class Body>
void launch(cudaStream_t stream, int64_t count, const Body& body) {
  constexpr int64_t kMaxBlocks = 1 << 16;
  const auto blocks = static_cast<unsigned>(std::min(divide_up(count, kBlockThreads), kMaxBlocks));
  each_index<<<blocks, kBlockThreads, 0, stream>>>(count, body);
  check(cudaGetLastError());
}

template <class Body>
void launch_on_call(CudaJob& job, int64_t count, const Body& body) {
  job.on_call([stream = job.stream(), count, body] { launch(stream, count, body); });
}

template <Formula formula>
struct Unary {
  const float* a;
  float* result;

  __device__ void operator()(int64_t i) const { result[i] = evaluate<formula>(a[i], 0); }
};

template <Formula formula>
struct Binary {
  const float *a, *b;
  float* result;
  Broadcast layout;

  __device__ void operator()(int64_t i) const {
    const Broadcast::Offsets at = layout.locate(i);
    result[i] = evaluate<formula>(a[at.a], b[at.b]);
  }
};

template <Formula formula>
void set_up_formula(CudaJob& job) {
  const std::vector<float*> data = job.upload_all();
  if constexpr (is_binary(formula)) {
    const Broadcast layout(job.kernel().elementwise.a, job.kernel().elementwise.b);
    launch_on_call(job, job.buffer(2).elements, Binary<formula>{data[0], data[1], data[2], layout});
  } else {
    launch_on_call(job, job.buffer(1).elements, Unary<formula>{data[0], data[1]});
  }
}

struct AddAll {
  float* const* inputs;
  int64_t count;
  float* sum;

  __device__ void operator()(int64_t i) const {
    float total = 0;
    for (int64_t input = 0; input < count; ++input) total += inputs[input][i];
    sum[i] = total;
  }
};

struct Pick {
  Gather op;
  const float* tables;
  const int32_t* indices;
  float* picked;

  __device__ void operator()(int64_t i) const {
    const int64_t row = i / op.width;
    const int64_t table = row / op.indices;
    const int64_t source_row = table * op.rows + indices[row - table * op.indices];
    picked[i] = tables[source_row * op.width + (i - row * op.width)];
  }
};

struct TopKData {
  TopK op;
  const float* x;
  float* values;
  int32_t* indices;

  __device__ void emit(int64_t row, int64_t place, RankKey key) const {
    indices[row * op.k + place] = column_of(key);
    values[row * op.k + place] = x[row * op.columns + column_of(key)];
  }
};

struct Larger {
  __device__ RankKey operator()(RankKey a, RankKey b) const { return a > b ? a : b; }
};

// A block for each row. Every thread offers the best of its columns, and only the winner of a round
// looks at its columns again.
__global__ void select_in_rounds(const TopKData data) {
  using Reduce = cub::BlockReduce<RankKey, kBlockThreads>;
  __shared__ Reduce::TempStorage storage;
  __shared__ RankKey winner;
  const int64_t row = blockIdx.x;
  const auto best_below = [&](RankKey bound) {
    RankKey best = 0;
    for (int64_t column = threadIdx.x; column < data.op.columns; column += kBlockThreads) {
      const RankKey key = rank_key(data.x[row * data.op.columns + column], column);
      if (key < bound && key > best) best = key;
    }
    return best;
  };
  RankKey offer = best_below(~RankKey{0});
  for (int64_t place = 0; place < data.op.k; ++place) {
    const RankKey best = Reduce(storage).Reduce(offer, Larger());
    if (threadIdx.x == 0) winner = best;
    __syncthreads();
    if (offer == winner) {
      data.emit(row, place, offer);
      offer = best_below(offer);
    }
    __syncthreads();
  }
}

struct MakeKeys {
  TopKData data;
  RankKey* keys;

  __device__ void operator()(int64_t i) const {
    keys[i] = rank_key(data.x[i], i % data.op.columns);
  }
};

struct EmitSorted {
  TopKData data;
  const RankKey* sorted;

  __device__ void operator()(int64_t i) const {
    const int64_t row = i / data.op.k;
    const int64_t place = i % data.op.k;
    data.emit(row, place, sorted[row * data.op.columns + place]);
  }
};

// Sorts whole rows, which beats many rounds.
void set_up_row_sort(CudaJob& job, const TopKData& data) {
  const auto rows = static_cast<int>(data.op.rows);
  const auto count = static_cast<int>(data.op.rows * data.op.columns);
  std::vector<int> row_starts(data.op.rows + 1);
  for (int64_t row = 0; row <= rows; ++row) row_starts[row] = row * data.op.columns;
  const int* starts = job.copy_to_device(row_starts.data(), data.op.rows + 1);
  RankKey* keys = job.allocate<RankKey>(count);
  RankKey* sorted = job.allocate<RankKey>(count);
  cudaStream_t stream = job.stream();

  // Without scratch space, CUB only says how much it needs.
  const auto sort = [=](void* scratch, size_t bytes) {
    check(cub::DeviceSegmentedRadixSort::SortKeysDescending(
        scratch, bytes, keys, sorted, count, rows, starts, starts + 1, 0, 64, stream));
    return bytes;
  };
  const size_t bytes = sort(nullptr, 0);
  void* scratch = job.allocate<char>(bytes);
  job.on_call([=] {
    launch(stream, count, MakeKeys{data, keys});
    sort(scratch, bytes);
    launch(stream, rows * data.op.k, EmitSorted{data, sorted});
  });
}

// The image as `rows` rows of `columns` floats, in which each channel has `run` floats on end.
struct FrozenBatchNorm {
  int64_t rows, columns, run;
  const float *x, *scale, *mean, *variance, *dy;
  float *dx, *dscale, *doffset;
};

// A thread for each column and each slice of the rows.
__global__ void frozen_batch_norm_backward(const FrozenBatchNorm op) {
  const int64_t column = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  // Threads past the last column stay, as the shuffles need whole warps.
  const bool inside = column < op.columns;
  const int channel = inside ? column / op.run : -1;
  float dscale = 0;
  float doffset = 0;
  if (inside) {
    const float inverse_deviation = 1 / sqrtf(op.variance[channel] + kBatchNormEpsilon);
    const float gain = op.scale[channel] * inverse_deviation;
    const float mean = op.mean[channel];
    for (int64_t row = blockIdx.y; row < op.rows; row += gridDim.y) {
      const int64_t i = row * op.columns + column;
      const float dy = op.dy[i];
      op.dx[i] = dy * gain;
      dscale += dy * (op.x[i] - mean) * inverse_deviation;
      doffset += dy;
    }
  }
  constexpr unsigned kWholeWarp = ~0U;
  const bool one_channel = __all_sync(kWholeWarp, channel == __shfl_sync(kWholeWarp, channel, 0));
  if (one_channel) {
    for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
      dscale += __shfl_down_sync(kWholeWarp, dscale, distance);
      doffset += __shfl_down_sync(kWholeWarp, doffset, distance);
    }
  }
  if (inside && (!one_channel || threadIdx.x % kWarpThreads == 0)) {
    atomicAdd(op.dscale + channel, dscale);
    atomicAdd(op.doffset + channel, doffset);
  }
}

}  // namespace

void set_up_elementwise(CudaJob& job) {
  with_formula(job.kernel().elementwise.formula,
               [&](auto formula) { set_up_formula<decltype(formula)::value>(job); });
}

void set_up_update(CudaJob& job) {
  const Update& op = job.kernel().update;
  with_optimizer(op, job.upload_all().data(),
                 [&](auto body) { launch_on_call(job, op.elements, body); });
}

void set_up_add_n(CudaJob& job) {
  const AddN& op = job.kernel().add_n;
  const std::vector<float*> data = job.upload_all();
  launch_on_call(job, op.elements,
                 AddAll{job.copy_to_device(data.data(), op.inputs), op.inputs, data.back()});
}

void set_up_gather(CudaJob& job) {
  const std::vector<float*> data = job.upload_all();
  launch_on_call(job, job.buffer(2).elements,
                 Pick{job.kernel().gather, data[0], reinterpret_cast<int32_t*>(data[1]), data[2]});
}

void set_up_top_k(CudaJob& job) {
  if (job.buffer(0).elements > std::numeric_limits<int>::max()) {
    throw std::runtime_error("too large: top-k on CUDA takes fewer than 2^31 elements");
  }
  const std::vector<float*> buffers = job.upload_all();
  const TopKData data = {job.kernel().top_k, buffers[0], buffers[1],
                         reinterpret_cast<int32_t*>(buffers[2])};
  constexpr int64_t kMaxRounds = 100;
  if (data.op.k > kMaxRounds) return set_up_row_sort(job, data);
  job.on_call([data, stream = job.stream()] {
    select_in_rounds<<<static_cast<unsigned>(data.op.rows), kBlockThreads, 0, stream>>>(data);
    check(cudaGetLastError());
  });
}

void set_up_frozen_batch_norm_backward(CudaJob& job) {
  const Image& image = job.kernel().image;
  const int64_t run = image.channels_first ? image.height.input * image.width.input : 1;
  const int64_t columns = image.in_channels * run;
  const std::vector<float*> data = job.upload_all();
  const FrozenBatchNorm op = {.rows = job.buffer(0).elements / columns,
                              .columns = columns,
                              .run = run,
                              .x = data[0],
                              .scale = data[1],
                              .mean = data[2],
                              .variance = data[3],
                              .dy = data[4],
                              .dx = data[5],
                              .dscale = data[6],
                              .doffset = data[7]};
  // Enough blocks to fill a GPU, and no more, as each ends in atomic additions.
  constexpr int64_t kWantedBlocks = 2048;
  const int64_t across = divide_up(columns, kBlockThreads);
  const dim3 grid(across, std::min(op.rows, divide_up(kWantedBlocks, across)));
  job.on_call([op, grid, bytes = image.in_channels * sizeof(float), stream = job.stream()] {
    check(cudaMemsetAsync(op.dscale, 0, bytes, stream));
    check(cudaMemsetAsync(op.doffset, 0, bytes, stream));
    frozen_batch_norm_backward<<<grid, kBlockThreads, 0, stream>>>(op);
    check(cudaGetLastError());
  });
}

}  // namespace graphplace::replay::cuda
