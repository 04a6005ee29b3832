// Products: by oneDNN, or by blocked_product.cc where that turns out faster.

#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "replay/cpu/blocked_product.h"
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

CpuJob::Step own_product(CpuJob& job) {
  const Matmul& op = job.kernel().matmul;
  return blocked_product(job, op, {job.data<float>(0), op.shares_a ? 0 : op.m * op.k},
                         {job.data<float>(1), op.shares_b ? 0 : op.k * op.n},
                         {job.data<float>(2), op.m * op.n});
}

}  // namespace

void set_up_matmul(CpuJob& job) {
  const Matmul& op = job.kernel().matmul;
  // So that tests verify ours even where it is the slower.
  if (std::getenv("GRAPHPLACE_OWN_PRODUCT") != nullptr &&
      job.kernel().element == Element::float32) {
    if (const CpuJob::Step ours = own_product(job)) return job.on_call(ours);
  }
  std::vector<CpuJob::Step> ways = {
      [call = OneDnnCall::make(job, describe_matmul)] { call->execute(); }};
  // A small product has no time for copies, and trying a huge one twice would take too long.
  const double work = static_cast<double>(op.batch * op.m * op.n) * static_cast<double>(op.k);
  if (job.kernel().element == Element::float32 && work >= 0x1p18 && work <= 0x1p36) {
    try {
      if (const CpuJob::Step ours = own_product(job)) ways.push_back(ours);
    } catch (const std::runtime_error&) {
      // There is no room for its copies, and oneDNN's remains.
    }
  }
  job.on_call_fastest(ways);
}

}  // namespace graphplace::replay::cpu
