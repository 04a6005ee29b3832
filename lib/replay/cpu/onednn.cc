// The kernels that oneDNN runs. This file fits both oneDNN 2.6 and 3.x.

#include <dnnl.hpp>

#include <cstdlib>
#include <memory>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "replay/cpu/cpu_job.h"
#include "replay/cpu/parallel.h"

namespace graphplace::replay::cpu {
namespace {

using Desc = dnnl::memory::desc;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

// One primitive, with its arguments in the layouts that it asks for.
class Call {
 public:
  explicit Call(CpuJob& job) : job_(job) {
    // Our scratch space is counted against free memory; the library's own would not be.
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  }

  template <class Layout>
  Desc tensor(const Sizes& sizes, const Layout& layout) const {
    using Type = dnnl::memory::data_type;
    const Element element = job_.kernel().element;
    return {sizes,
            element == Element::float32   ? Type::f32
            : element == Element::float16 ? Type::f16
                                          : Type::bf16,
            layout};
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
    // Its plain reference is a hundred times slower than a kernel, and would mislead.
    if (job_.kernel().element != Element::float32 &&
        std::string(description.impl_info_str()).starts_with("ref")) {
      throw dnnl::error(dnnl_unimplemented, "only a reference");
    }
    description_ = description;
    primitive_ = dnnl::primitive(description);
    arguments_[DNNL_ARG_SCRATCHPAD] = allocate(description.scratchpad_desc());
  }

  // Passes the job's buffer `index`, whose layout is `given`, as `argument`. Outputs are converted
  // on the way in as well, so that what the primitive leaves unwritten still shows.
  void bind(int argument, int64_t index, const Desc& given) {
    dnnl::memory theirs(given, engine_, job_.buffer(index).data), ours = theirs;
    const Desc wanted = description_.query_md(dnnl::query::exec_arg_md, argument);
    if (wanted != given) {
      ours = allocate(wanted);
      reorder(theirs, ours);
      job_.notes.converts_layout = true;
      if (job_.buffer(index).written) results_.emplace_back(ours, theirs);
    }
    arguments_[argument] = ours;
    operands_.push_back({ours.get_data_handle(), static_cast<int64_t>(wanted.get_size())});
    job_.set_operands(operands_);
  }

  void execute() {
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

  void collect() {
    for (auto& [ours, theirs] : results_) reorder(ours, theirs);
  }

 private:
  // Zeroed, as the padding of blocked layouts must be.
  dnnl::memory allocate(const Desc& layout) {
    return {layout, engine_, job_.allocate<char>(static_cast<int64_t>(layout.get_size()))};
  }

  void reorder(dnnl::memory& from, dnnl::memory& to) {
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
  }

  CpuJob& job_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::primitive_attr attributes_;
  dnnl::primitive_desc description_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::vector<std::pair<dnnl::memory, dnnl::memory>> results_;
  std::vector<CpuJob::Region> operands_;
};

void describe_matmul(const Kernel& kernel, Call& call) {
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

void describe_convolution(const Kernel& kernel, Call& call) {
  const Image& op = kernel.image;
  const Axis &h = op.height, &w = op.width;
  const Sizes x = {op.batch, op.in_channels, h.input, w.input};
  const Sizes y = {op.batch, op.out_channels, h.output, w.output};
  Sizes filter = {op.out_channels / op.groups, op.in_channels / op.groups, h.window, w.window};
  if (op.groups > 1) filter.insert(filter.begin(), op.groups);
  const Tag given = op.channels_first ? Tag::nchw : Tag::nhwc;
  const Tag asked = getenv("NHWC") ? given : Tag::any;

  const auto parameters = std::tuple(
      dnnl::algorithm::convolution_direct, call.tensor(x, asked), call.tensor(filter, Tag::any),
      call.tensor(y, asked), Sizes{h.stride, w.stride}, Sizes{h.dilation - 1, w.dilation - 1},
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

void set_up_call(CpuJob& job, void (*describe)(const Kernel&, Call&)) {
  try {
    const auto call = std::make_shared<Call>(job);
    describe(job.kernel(), *call);
    job.on_call([call] { call->execute(); });
    job.on_fetch([call] { call->collect(); });
  } catch (const dnnl::error& refusal) {
    const Element element = job.kernel().element;
    if (element != Element::float32 && refusal.status == dnnl_unimplemented) {
      throw std::runtime_error(std::string("oneDNN has no ") + name_of(element) +
                               " kernel for this processor");
    }
    throw std::runtime_error(std::string("oneDNN: ") + refusal.what());
  }
}

VectorIsa widest_allowed() {
  // Each of oneDNN's sets has the bits of those that it extends.
  const auto has = [](dnnl::cpu_isa wanted) {
    const auto bits = static_cast<unsigned>(wanted);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
  };
  if (has(dnnl::cpu_isa::avx512_core)) return VectorIsa::avx512;
  return has(dnnl::cpu_isa::avx2) ? VectorIsa::avx2 : VectorIsa::baseline;
}

}  // namespace

const VectorIsa kVectorIsa = widest_allowed();

void set_up_matmul(CpuJob& job) { set_up_call(job, describe_matmul); }
void set_up_convolution(CpuJob& job) { set_up_call(job, describe_convolution); }

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
         std::to_string(version->patch);
}

}  // namespace graphplace::replay::cpu
