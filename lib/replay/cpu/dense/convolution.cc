// Convolutions: by oneDNN, as a matmul, or by a kernel of our own.

#include "replay/cpu/dense/blocked_matmul.h"
#include "replay/cpu/dense/convolutions.h"
#include "replay/cpu/dense/onednn.h"
#include "replay/cpu/dense/ways.h"

namespace graphplace::replay::cpu {
namespace {

void describe_convolution(const Kernel& kernel, OneDnnCall& call) {
  const Image& op = kernel.image;
  const bool is_deep = is_volume(op);
  const auto spatial = [&](Sizes sizes, int64_t Axis::*field, int64_t less = 0) {
    if (is_deep) sizes.push_back(op.depth.*field - less);
    sizes.insert(sizes.end(), {op.height.*field - less, op.width.*field - less});
    return sizes;
  };
  const Sizes x = spatial({op.batch, op.in_channels}, &Axis::input);
  const Sizes y = spatial({op.batch, op.out_channels}, &Axis::output);
  Sizes filter = spatial({op.out_channels / op.groups, op.in_channels / op.groups}, &Axis::window);
  if (op.groups > 1) filter.insert(filter.begin(), op.groups);
  const Tag given =
      op.channels_first ? (is_deep ? Tag::ncdhw : Tag::nchw) : (is_deep ? Tag::ndhwc : Tag::nhwc);
  const Tag given_filter =
      op.groups > 1 ? (is_deep ? Tag::dhwigo : Tag::hwigo) : (is_deep ? Tag::dhwio : Tag::hwio);
  const Desc bias = kernel.epilogue.adds_bias ? call.tensor({op.out_channels}, Tag::a) : Desc();

  const auto operands = std::tuple(dnnl::algorithm::convolution_direct, call.tensor(x, Tag::any),
                                   call.tensor(filter, Tag::any));
  const auto rest = std::tuple(call.tensor(y, Tag::any), spatial({}, &Axis::stride),
                               spatial({}, &Axis::dilation, 1), spatial({}, &Axis::pad_before),
                               spatial({}, &Axis::pad_after));
  const bool to_data = kernel.family == Family::conv_backward_data;
  const bool to_filter = kernel.family == Family::conv_backward_filter;
  const auto forward = call.describe<dnnl::convolution_forward>(
      std::tuple_cat(std::tuple(to_data || to_filter ? dnnl::prop_kind::forward_training
                                                     : dnnl::prop_kind::forward_inference),
                     operands, std::tuple(bias), rest));
  if (to_data) {
    call.select(
        call.describe<dnnl::convolution_backward_data>(std::tuple_cat(operands, rest), forward));
  } else if (to_filter) {
    call.select(
        call.describe<dnnl::convolution_backward_weights>(std::tuple_cat(operands, rest), forward));
  } else {
    call.select(forward);
  }
  call.bind(to_data ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, 0, call.tensor(x, given));
  call.bind(to_filter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, 1,
            call.tensor(filter, given_filter));
  call.bind(to_data || to_filter ? DNNL_ARG_DIFF_DST : DNNL_ARG_DST, 2, call.tensor(y, given));
  if (kernel.epilogue.adds_bias) call.bind(DNNL_ARG_BIAS, 3, bias);
}

bool is_pointwise(const Axis& axis) { return axis == Axis{axis.input, axis.input}; }

// Of a convolution whose window is one pixel.
Matmul matmul_of(const Kernel& kernel) {
  const Image& op = kernel.image;
  const int64_t pixels = op.batch * op.height.input * op.width.input, in = op.in_channels,
                out = op.out_channels;
  if (kernel.family == Family::conv_backward_data) return {1, pixels, out, in, false, true};
  if (kernel.family == Family::conv_backward_filter) return {1, in, pixels, out, true};
  return {.m = pixels, .k = in, .n = out, .has_constant_b = op.has_constant_filter};
}

template <auto multiply>
CpuJob::Way as_matmul(CpuJob& job, const ConvolutionOperands& data) {
  const Kernel& kernel = job.kernel();
  return multiply(job, matmul_of(kernel), kernel.epilogue,
                  kernel.family == Family::conv_backward_data
                      ? MatmulOperands{data.y, data.filter, data.x}
                  : kernel.family == Family::conv_backward_filter
                      ? MatmulOperands{data.x, data.y, data.filter}
                      : MatmulOperands{data.x, data.filter, data.y, data.bias});
}

// Our kernels take the channels last. As for oneDNN's, another layout is converted outside the
// time.
CpuJob::Way with_channels_last(CpuJob& job,
                               CpuJob::Way (*make)(CpuJob&, const ConvolutionOperands&)) {
  const Image& op = job.kernel().image;
  ConvolutionOperands data = {job.data<float>(0), job.data<float>(1), job.data<float>(2),
                              job.data<float>(job.buffer_count() - 1)};
  if (!op.channels_first) return make(job, data);
  data.x = job.allocate<float>(job.buffer(0).elements);
  data.y = job.allocate<float>(job.buffer(2).elements);
  const auto convert = [&job, data, op](int64_t index, bool is_outward) {
    float *theirs = job.data<float>(index), *ours = index == 0 ? data.x : data.y;
    const int64_t channels = index == 0 ? op.in_channels : op.out_channels;
    const int64_t pixels = job.buffer(index).elements / op.batch / channels;
    for (int64_t pixel = 0; pixel < op.batch * pixels; ++pixel) {
      float* first = theirs + pixel / pixels * pixels * channels + pixel % pixels;
      for (int64_t c = 0; c < channels; ++c, ++ours)
        is_outward ? first[c * pixels] = *ours : * ours = first[c * pixels];
    }
  };
  CpuJob::Way way = make(job, data);
  constexpr int64_t kFloat = sizeof(float);
  way.operands.insert(way.operands.end(), {{data.x, job.buffer(0).elements * kFloat},
                                           {data.filter, job.buffer(1).elements * kFloat},
                                           {data.y, job.buffer(2).elements * kFloat}});
  way.load = [=] {
    convert(0, false);
    convert(2, false);
  };
  way.load();
  way.collect = [=, &job] {
    if (!job.buffer(1).written) convert(job.buffer(0).written ? 0 : 2, true);
  };
  way.converts_layout = true;
  return way;
}

}  // namespace

std::vector<CpuJob::Way> convolution_ways(CpuJob& job) {
  const Image& op = job.kernel().image;
  std::vector<CpuJob::Way> ways = {OneDnnCall::make(job, describe_convolution)};
  if (job.kernel().element == Element::float32 && !is_volume(op)) {
    const auto add = [&](auto make) {
      add_if_it_fits(ways, [&] { return with_channels_last(job, make); });
    };
    if (op.groups > 1) {
      if (suits_depthwise(job.kernel())) add(depthwise);
    } else if (is_pointwise(op.height) && is_pointwise(op.width)) {
      add(as_matmul<blocked_matmul>);
      if (suits_packing(matmul_of(job.kernel()))) add(as_matmul<packed_matmul>);
      if (suits_strassen(matmul_of(job.kernel()))) add(as_matmul<strassen>);
    } else if (suits_winograd(op)) {
      add(winograd);
    } else if (suits_thin_gradient(job.kernel())) {
      add(thin_gradient);
    }
  }
  return ways;
}

}  // namespace graphplace::replay::cpu
