#include "replay/cpu/dense/onednn.h"

#include <map>
#include <stdexcept>
#include <string>

#include "replay/cpu/parallel.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {
namespace {

VectorIsa widest_allowed() {
  // Each of oneDNN's sets has the bits of those that it extends.
  const auto has = [](dnnl::cpu_isa wanted) {
    const auto bits = static_cast<unsigned>(wanted);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
  };
  if (has(dnnl::cpu_isa::avx512_core)) return VectorIsa::avx512;
  return has(dnnl::cpu_isa::avx2) ? VectorIsa::avx2 : VectorIsa::baseline;
}

int64_t floats_in(const dnnl::memory& memory) {
  return static_cast<int64_t>(memory.get_desc().get_size() / sizeof(float));
}

struct Eltwise {
  dnnl::algorithm algorithm;
  float alpha = 0, beta = 0;
};

Eltwise eltwise_of(Formula activation) {
  using enum dnnl::algorithm;
  static const std::map<Formula, Eltwise> kActivations = {
      {Formula::relu, {eltwise_relu}},
      {Formula::relu6, {eltwise_clip, 0, 6}},
      {Formula::leaky_relu, {eltwise_relu, kLeak}},
      {Formula::elu, {eltwise_elu, 1}},
      {Formula::sigmoid, {eltwise_logistic}},
      {Formula::tanh, {eltwise_tanh}},
      {Formula::swish, {eltwise_swish, 1}},
      {Formula::gelu, {eltwise_gelu_erf}},
      {Formula::fast_gelu, {eltwise_gelu_tanh}}};
  return kActivations.at(activation);
}

dnnl::post_ops post_ops_of(const Epilogue& epilogue) {
  dnnl::post_ops steps;
  if (epilogue.adds_side_input) steps.append_sum();
  if (!epilogue.activates) return steps;
  const auto [algorithm, alpha, beta] = eltwise_of(epilogue.activation);
#if DNNL_VERSION_MAJOR >= 3
  steps.append_eltwise(algorithm, alpha, beta);
#else
  steps.append_eltwise(1, algorithm, alpha, beta);
#endif
  return steps;
}

}  // namespace

const VectorIsa kVectorIsa = widest_allowed();

OneDnnCall::OneDnnCall(CpuJob& job, bool widens) : job_(job), widens_(widens) {
  // Our scratch space is counted against free memory; the library's own would not be.
  attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes_.set_post_ops(post_ops_of(job.kernel().epilogue));
}

CpuJob::Way OneDnnCall::make(CpuJob& job, void (*describe)(const Kernel&, OneDnnCall&)) {
  // Without a 16-bit kernel for the processor, it computes in float32, as the frameworks do.
  for (bool widens = false;; widens = true) {
    try {
      auto call = std::make_shared<OneDnnCall>(job, widens);
      describe(job.kernel(), *call);
      const auto execute = [call] {
        call->primitive_.execute(call->stream_, call->arguments_);
        call->stream_.wait();
      };
      return {execute, [call] { call->load_results(); }, [call] { call->collect_results(); },
              call->operands_, call->converts_layout_};
    } catch (const dnnl::error& refusal) {
      if (widens || size_of(job.kernel().element) != 2 || refusal.status != dnnl_unimplemented)
        throw std::runtime_error(std::string("oneDNN: ") + refusal.what());
    }
  }
}

Desc OneDnnCall::tensor(const Sizes& sizes, Tag layout) const {
  using Type = dnnl::memory::data_type;
  const Element element = job_.kernel().element;
  if (element == Element::float32 || widens_) return {sizes, Type::f32, layout};
  return {sizes, element == Element::float16 ? Type::f16 : Type::bf16, layout};
}

void OneDnnCall::select(const dnnl::primitive_desc& description) {
  // Its plain reference is a hundred times slower than a kernel, and would mislead.
  if (size_of(job_.kernel().element) == 2 && !widens_ &&
      std::string(description.impl_info_str()).starts_with("ref")) {
    throw dnnl::error(dnnl_unimplemented, "only a reference");
  }
  description_ = description;
  primitive_ = dnnl::primitive(description);
  arguments_[DNNL_ARG_SCRATCHPAD] = allocate(description.scratchpad_desc());
}

// Zeroed, as the padding of blocked layouts must be.
dnnl::memory OneDnnCall::allocate(const Desc& layout) {
  return {layout, engine_, job_.allocate<char>(static_cast<int64_t>(layout.get_size()))};
}

void OneDnnCall::bind(int argument, int64_t index, const Desc& given) {
  const dnnl::memory theirs =
      widens_ ? allocate(given) : dnnl::memory(given, engine_, job_.buffer(index).data);
  if (widens_) {
    converts_layout_ = true;
    read(job_.array(index), 0, floats_in(theirs), static_cast<float*>(theirs.get_data_handle()));
    if (job_.buffer(index).written) narrowed_.emplace_back(theirs, index);
  }
  const Desc wanted = description_.query_md(dnnl::query::exec_arg_md, argument);
  const dnnl::memory ours = arguments_[argument] = wanted == given ? theirs : allocate(wanted);
  operands_.push_back({ours.get_data_handle(), static_cast<int64_t>(wanted.get_size())});
  if (wanted == given) return;
  converts_layout_ = true;
  reorder(theirs, ours);
  if (job_.buffer(index).written) results_.emplace_back(ours, theirs);
}

void OneDnnCall::reorder(dnnl::memory from, dnnl::memory to) {
  dnnl::reorder(from, to).execute(stream_, from, to);
  stream_.wait();
}

// They are converted on the way in as well, so that what is left unwritten still shows.
void OneDnnCall::load_results() {
  for (const auto& [wide, index] : narrowed_)
    load(job_.array(index), 0, floats_in(wide), static_cast<float*>(wide.get_data_handle()));
  for (const auto& [ours, theirs] : results_) reorder(theirs, ours);
}

void OneDnnCall::collect_results() {
  for (const auto& [ours, theirs] : results_) reorder(ours, theirs);
  for (const auto& [wide, index] : narrowed_)
    store(static_cast<const float*>(wide.get_data_handle()), floats_in(wide), job_.array(index), 0);
}

void describe_matmul(const Kernel& kernel, OneDnnCall& call) {
  using Type = dnnl::memory::data_type;
  const Matmul& op = kernel.matmul;
  const auto matrix = [&](int64_t count, Sizes sizes, Tag layout, Type of_integers) {
    sizes.insert(sizes.begin(), count);
    return kernel.family == Family::integer_matmul ? Desc(sizes, of_integers, layout)
                                                   : call.tensor(sizes, layout);
  };
  const auto matrix_b = [&](Tag layout) {
    return matrix(op.shares_b ? 1 : op.batch, {op.k, op.n}, layout, Type::s8);
  };
  const Desc a = matrix(op.shares_a ? 1 : op.batch, {op.m, op.k},
                        op.transpose_a ? Tag::acb : Tag::abc, Type::u8);
  const Desc b = matrix_b(op.transpose_b ? Tag::acb : Tag::abc);
  const Desc product = matrix(op.batch, {op.m, op.n}, Tag::abc, Type::s32);
  const Desc bias = kernel.epilogue.adds_bias ? call.tensor({1, 1, op.n}, Tag::abc) : Desc();
  call.select(call.describe<dnnl::matmul>(
      std::tuple(a, op.has_constant_b ? matrix_b(Tag::any) : b, bias, product)));
  call.bind(DNNL_ARG_SRC, 0, a);
  call.bind(DNNL_ARG_WEIGHTS, 1, b);
  call.bind(DNNL_ARG_DST, 2, product);
  if (kernel.epilogue.adds_bias) call.bind(DNNL_ARG_BIAS, 3, bias);
}

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
         std::to_string(version->patch);
}

}  // namespace graphplace::replay::cpu
