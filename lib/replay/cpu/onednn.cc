// The kernels that oneDNN runs. This file fits both oneDNN 2.6 and 3.x.

#include <dnnl.hpp>

#include <cstring>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "replay/common/host_memory.h"
#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"

namespace graphplace::replay::cpu {
namespace {

using dnnl::algorithm;
using dnnl::prop_kind;
using Desc = dnnl::memory::desc;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

#if DNNL_VERSION_MAJOR >= 3
using PoolForward = dnnl::pooling_forward;
using PoolBackward = dnnl::pooling_backward;
#else
using PoolForward = dnnl::pooling_v2_forward;
using PoolBackward = dnnl::pooling_v2_backward;
#endif

Desc floats(const Sizes& sizes, Tag tag) { return {sizes, dnnl::memory::data_type::f32, tag}; }

// One primitive, with its arguments in the layouts that it asks for.
class Call {
 public:
  explicit Call(const abi::Request& request) : request_(request) {
    // Our scratch space is counted against free memory; the library's own would not be.
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  }

  // Describes `Primitive` by `parameters`. A backward primitive takes its forward one as `hint`.
  template <class Primitive, class... Parameters, class... Hint>
  auto describe(const std::tuple<Parameters...>& parameters, const Hint&... hint) const {
    using Description = typename Primitive::primitive_desc;
    const auto make = [&](const Parameters&... each) {
#if DNNL_VERSION_MAJOR >= 3
      return Description(engine_, each..., hint..., attributes_);
#else
      return Description(typename Primitive::desc(each...), attributes_, engine_, hint...);
#endif
    };
    return std::apply(make, parameters);
  }

  void select(const dnnl::primitive_desc& description) {
    description_ = description;
    primitive_ = dnnl::primitive(description);
    arguments_[DNNL_ARG_SCRATCHPAD] = allocate(description.scratchpad_desc());
  }

  // Passes the request's buffer `index`, whose layout is `given`, as `argument`. Outputs are
  // converted on the way in as well, so that what the primitive leaves unwritten still shows.
  void bind(int argument, int64_t index, const Desc& given) {
    const dnnl::memory theirs(given, engine_, request_.buffers[index].data);
    const Desc wanted = description_.query_md(dnnl::query::exec_arg_md, argument);
    const dnnl::memory ours = converted(theirs, wanted);
    arguments_[argument] = ours;
    if (request_.buffers[index].written && wanted != given) results_.emplace_back(ours, theirs);
  }

  void bind_as_is(int argument, int64_t index, const Desc& given) {
    arguments_[argument] = dnnl::memory(given, engine_, request_.buffers[index].data);
  }

  // Runs max pooling on buffer 0 for its record of where each maximum was.
  void bind_workspace(const PoolForward::primitive_desc& forward, const Desc& given) {
    const dnnl::memory x(given, engine_, request_.buffers[0].data);
    arguments_[DNNL_ARG_WORKSPACE] = allocate(forward.workspace_desc());
    PoolForward(forward).execute(stream_,
                                 {{DNNL_ARG_SRC, converted(x, forward.src_desc())},
                                  {DNNL_ARG_DST, allocate(forward.dst_desc())},
                                  {DNNL_ARG_WORKSPACE, arguments_[DNNL_ARG_WORKSPACE]},
                                  {DNNL_ARG_SCRATCHPAD, allocate(forward.scratchpad_desc())}});
    stream_.wait();
  }

  void execute() {
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

  void collect() {
    for (auto& [ours, theirs] : results_) reorder(ours, theirs);
  }

 private:
  dnnl::memory allocate(const Desc& layout) {
    const auto bytes = static_cast<int64_t>(layout.get_size());
    allocated_bytes_ += bytes;
    require_spare(request_, allocated_bytes_);
    void* memory = storage_.emplace_back(allocate_host(bytes)).get();
    // Blocked layouts pad their channels, and the padding must be 0.
    if (bytes > 0) std::memset(memory, 0, bytes);
    return {layout, engine_, memory};
  }

  dnnl::memory converted(dnnl::memory from, const Desc& layout) {
    if (from.get_desc() == layout) return from;
    dnnl::memory to = allocate(layout);
    reorder(from, to);
    return to;
  }

  void reorder(dnnl::memory& from, dnnl::memory& to) {
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
  }

  abi::Request request_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::primitive_attr attributes_;
  dnnl::primitive_desc description_;
  dnnl::primitive primitive_;
  std::vector<HostMemory> storage_;
  int64_t allocated_bytes_ = 0;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::vector<std::pair<dnnl::memory, dnnl::memory>> results_;
};

void set_up_matmul(const Matmul& op, Call& call) {
  const Desc a = floats({op.batch, op.m, op.k}, op.transpose_a ? Tag::acb : Tag::abc);
  const Desc b = floats({op.batch, op.k, op.n}, op.transpose_b ? Tag::acb : Tag::abc);
  const Desc product = floats({op.batch, op.m, op.n}, Tag::abc);
  call.select(call.describe<dnnl::matmul>(std::tuple(a, b, product)));
  call.bind(DNNL_ARG_SRC, 0, a);
  call.bind(DNNL_ARG_WEIGHTS, 1, b);
  call.bind(DNNL_ARG_DST, 2, product);
}

// An image kernel in oneDNN's terms.
struct Geometry {
  Geometry(const Image& op, int64_t out_channels)
      : x{op.batch, op.in_channels, op.height.input, op.width.input},
        y{op.batch, out_channels, op.height.output, op.width.output},
        window{op.height.window, op.width.window},
        strides{op.height.stride, op.width.stride},
        gaps{op.height.dilation - 1, op.width.dilation - 1},
        before{op.height.pad_before, op.width.pad_before},
        after{op.height.pad_after, op.width.pad_after},
        given(op.channels_first ? Tag::nchw : Tag::nhwc) {}

  // Pooling and batch norm take the layout that they are given, and plain NCHW is slow. This is the
  // one that a convolution before them would leave.
  Tag fast() const {
    if (given == Tag::nhwc) return given;
    return vector_isa() == VectorIsa::avx512 ? Tag::nChw16c : Tag::nChw8c;
  }

  Sizes x, y, window, strides, gaps, before, after;
  Tag given;
};

void set_up_conv(Family family, const Image& op, Call& call) {
  const Geometry g(op, op.out_channels);
  const Sizes filter = {op.out_channels, op.in_channels, op.height.window, op.width.window};
  const auto parameters =
      std::tuple(algorithm::convolution_direct, floats(g.x, Tag::any), floats(filter, Tag::any),
                 floats(g.y, Tag::any), g.strides, g.gaps, g.before, g.after);
  const auto forward = call.describe<dnnl::convolution_forward>(
      std::tuple_cat(std::tuple(prop_kind::forward_training), parameters));
  const bool to_data = family == Family::conv_backward_data;
  const bool to_filter = family == Family::conv_backward_filter;
  if (to_data) {
    call.select(call.describe<dnnl::convolution_backward_data>(parameters, forward));
  } else if (to_filter) {
    call.select(call.describe<dnnl::convolution_backward_weights>(parameters, forward));
  } else {
    call.select(forward);
  }
  call.bind(to_data ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, 0, floats(g.x, g.given));
  call.bind(to_filter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, 1, floats(filter, Tag::hwio));
  call.bind(to_data || to_filter ? DNNL_ARG_DIFF_DST : DNNL_ARG_DST, 2, floats(g.y, g.given));
}

void set_up_pool(Family family, const Image& op, Call& call) {
  const Geometry g(op, op.in_channels);
  const Desc x = floats(g.x, g.given);
  const Desc y = floats(g.y, g.given);
  const auto parameters = std::tuple(
      op.average ? algorithm::pooling_avg_exclude_padding : algorithm::pooling_max,
      floats(g.x, g.fast()), floats(g.y, g.fast()), g.strides, g.window, g.gaps, g.before, g.after);
  const auto forward = [&](prop_kind kind) {
    return call.describe<PoolForward>(std::tuple_cat(std::tuple(kind), parameters));
  };
  if (family == Family::pool_forward) {
    call.select(forward(prop_kind::forward_inference));
    call.bind(DNNL_ARG_SRC, 0, x);
    call.bind(DNNL_ARG_DST, 1, y);
    return;
  }
  const auto hint = forward(prop_kind::forward_training);
  call.select(call.describe<PoolBackward>(parameters, hint));
  if (!op.average) call.bind_workspace(hint, x);
  call.bind(DNNL_ARG_DIFF_DST, 1, y);
  call.bind(DNNL_ARG_DIFF_SRC, 2, x);
}

void set_up_batch_norm(Family family, const Image& op, Call& call) {
  using Flags = dnnl::normalization_flags;
  const Geometry g(op, op.in_channels);
  const Desc image = floats(g.x, g.given);
  const Desc fast = floats(g.x, g.fast());
  const Desc channels = floats({op.in_channels}, Tag::a);
  const Flags flags =
      Flags::use_scale | Flags::use_shift | (op.training ? Flags::none : Flags::use_global_stats);
  const bool is_forward = family == Family::batch_norm_forward;
  const prop_kind kind =
      is_forward && !op.training ? prop_kind::forward_inference : prop_kind::forward_training;
#if DNNL_VERSION_MAJOR >= 3
  const auto forward_parameters = std::tuple(kind, fast, fast, kBatchNormEpsilon, flags);
  const auto backward_parameters =
      std::tuple(prop_kind::backward, fast, fast, fast, kBatchNormEpsilon, flags);
#else
  const auto forward_parameters = std::tuple(kind, fast, kBatchNormEpsilon, flags);
  const auto backward_parameters =
      std::tuple(prop_kind::backward, fast, fast, kBatchNormEpsilon, flags);
#endif
  const auto forward = call.describe<dnnl::batch_normalization_forward>(forward_parameters);
  if (is_forward) {
    call.select(forward);
    call.bind_as_is(DNNL_ARG_SHIFT, 4, channels);
    call.bind(DNNL_ARG_DST, 5, image);
  } else {
    call.select(call.describe<dnnl::batch_normalization_backward>(backward_parameters, forward));
    // oneDNN 2.6 insists on an offset, though no gradient depends on it.
    call.bind_as_is(DNNL_ARG_SHIFT, 1, channels);
    call.bind(DNNL_ARG_DIFF_DST, 4, image);
    call.bind(DNNL_ARG_DIFF_SRC, 5, image);
    call.bind_as_is(DNNL_ARG_DIFF_SCALE, 6, channels);
    call.bind_as_is(DNNL_ARG_DIFF_SHIFT, 7, channels);
  }
  call.bind(DNNL_ARG_SRC, 0, image);
  call.bind_as_is(DNNL_ARG_SCALE, 1, channels);
  call.bind_as_is(DNNL_ARG_MEAN, 2, channels);
  call.bind_as_is(DNNL_ARG_VARIANCE, 3, channels);
}

void set_up(const Kernel& kernel, Call& call) {
  switch (kernel.family) {
    case Family::matmul:
      return set_up_matmul(kernel.matmul, call);
    case Family::pool_forward:
    case Family::pool_backward:
      return set_up_pool(kernel.family, kernel.image, call);
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return set_up_batch_norm(kernel.family, kernel.image, call);
    default:
      return set_up_conv(kernel.family, kernel.image, call);
  }
}

}  // namespace

std::unique_ptr<Job> onednn_job(const abi::Request& request) {
  try {
    const auto call = std::make_shared<Call>(request);
    set_up(request.kernel, *call);
    return std::make_unique<CpuJob>([call] { call->execute(); }, [call] { call->collect(); });
  } catch (const dnnl::error& refusal) {
    throw std::runtime_error(std::string("oneDNN: ") + refusal.what());
  }
}

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
         std::to_string(version->patch);
}

}  // namespace graphplace::replay::cpu
