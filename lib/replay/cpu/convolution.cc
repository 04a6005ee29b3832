#include <memory>

#include "replay/cpu/onednn.h"
#include "replay/cpu/winograd.h"

namespace graphplace::replay::cpu {
namespace {

void describe_convolution(const Kernel& kernel, OneDnnCall& call) {
  const Image& op = kernel.image;
  const Axis &h = op.height, &w = op.width;
  const Sizes x = {op.batch, op.in_channels, h.input, w.input};
  const Sizes y = {op.batch, op.out_channels, h.output, w.output};
  Sizes filter = {op.out_channels / op.groups, op.in_channels / op.groups, h.window, w.window};
  if (op.groups > 1) filter.insert(filter.begin(), op.groups);
  const Tag given = op.channels_first ? Tag::nchw : Tag::nhwc;

  const auto parameters = std::tuple(
      dnnl::algorithm::convolution_direct, call.tensor(x, Tag::any), call.tensor(filter, Tag::any),
      call.tensor(y, Tag::any), Sizes{h.stride, w.stride}, Sizes{h.dilation - 1, w.dilation - 1},
      Sizes{h.pad_before, w.pad_before}, Sizes{h.pad_after, w.pad_after});
  const auto forward = call.describe<dnnl::convolution_forward>(
      std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training), parameters));
  const bool to_data = kernel.family == Family::conv_backward_data;
  const bool to_filter = kernel.family == Family::conv_backward_filter;
  if (to_data) {
    call.select(call.describe<dnnl::convolution_backward_data>(parameters, forward));
  } else if (to_filter) {
    call.select(call.describe<dnnl::convolution_backward_weights>(parameters, forward));
  } else {
    call.select(forward);
  }
  call.bind(to_data ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, 0, call.tensor(x, given));
  call.bind(to_filter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, 1,
            call.tensor(filter, op.groups > 1 ? Tag::hwigo : Tag::hwio));
  call.bind(to_data || to_filter ? DNNL_ARG_DIFF_DST : DNNL_ARG_DST, 2, call.tensor(y, given));
}

}  // namespace

void set_up_convolution(CpuJob& job) {
  if (set_up_winograd(job)) return;
  const auto call = OneDnnCall::make(job, describe_convolution);
  job.set_operands(call->operands());
  job.on_call([call] { call->execute(); });
  job.on_fetch([call] { call->collect(); });
}

}  // namespace graphplace::replay::cpu
