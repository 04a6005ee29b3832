// Products. Neither of oneDNN's two ways to multiply is the faster at every size, so both are
// tried. They take and leave the operands as they are, and what they copy counts in their time.

#include <stdexcept>
#include <vector>

#include "replay/cpu/onednn.h"

namespace graphplace::replay::cpu {
namespace {

void describe_matmul(const Kernel& kernel, OneDnnCall& call) {
  const Matmul& op = kernel.matmul;
  const Desc a =
      call.tensor({op.shares_a ? 1 : op.batch, op.m, op.k}, op.transpose_a ? Tag::acb : Tag::abc);
  const Desc b =
      call.tensor({op.shares_b ? 1 : op.batch, op.k, op.n}, op.transpose_b ? Tag::acb : Tag::abc);
  const Desc product = call.tensor({op.batch, op.m, op.n}, Tag::abc);
  call.select(call.describe<dnnl::matmul>(std::tuple(a, b, product)));
  call.bind(DNNL_ARG_SRC, 0, a);
  call.bind(DNNL_ARG_WEIGHTS, 1, b);
  call.bind(DNNL_ARG_DST, 2, product);
}

// As a convolution of m pixels with a window of one. Where a side is short and the operands' rows
// are long, oneDNN's matmul does not copy them into blocks, and runs at half its speed.
void describe_pointwise(const Kernel& kernel, OneDnnCall& call) {
  const Matmul& op = kernel.matmul;
  const Sizes x = {1, op.k, op.m, 1}, filter = {op.n, op.k, 1, 1};
  const Desc y = call.tensor({1, op.n, op.m, 1}, Tag::nhwc);
  call.select(call.describe<dnnl::convolution_forward>(
      std::tuple(dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
                 call.tensor(x, Tag::nhwc), call.tensor(filter, Tag::any), y, Sizes{1, 1},
                 Sizes{0, 0}, Sizes{0, 0})));
  call.bind(DNNL_ARG_SRC, 0, call.tensor(x, op.transpose_a ? Tag::nchw : Tag::nhwc));
  call.bind(DNNL_ARG_WEIGHTS, 1, call.tensor(filter, op.transpose_b ? Tag::oihw : Tag::hwio));
  call.bind(DNNL_ARG_DST, 2, y);
}

CpuJob::Step by_library(CpuJob& job, void (*describe)(const Kernel&, OneDnnCall&)) {
  return [call = OneDnnCall::make(job, describe)] { call->execute(); };
}

}  // namespace

void set_up_matmul(CpuJob& job) {
  const Matmul& op = job.kernel().matmul;
  std::vector<CpuJob::Step> ways = {by_library(job, describe_matmul)};
  // A small product has no time for copies, and trying a huge one twice would take too long.
  const double work = static_cast<double>(op.m * op.n) * static_cast<double>(op.k);
  if (job.kernel().element == Element::float32 && op.batch == 1 && work >= 0x1p22 &&
      work <= 0x1p35) {
    try {
      ways.push_back(by_library(job, describe_pointwise));
    } catch (const std::runtime_error&) {
      // There is no room for its copies, and the other way remains.
    }
  }
  job.on_call_fastest(ways);
}

}  // namespace graphplace::replay::cpu
