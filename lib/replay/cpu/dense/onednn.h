#pragma once

#include <dnnl.hpp>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "replay/cpu/cpu_job.h"

// This fits both oneDNN 2.6 and 3.x.
namespace graphplace::replay::cpu {

using Desc = dnnl::memory::desc;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

// One primitive, with its arguments in the layouts that it asks for.
class OneDnnCall {
 public:
  OneDnnCall(CpuJob& job, bool widens);

  // `describe` selects a primitive and binds its arguments. Throws std::runtime_error if oneDNN
  // refuses.
  static CpuJob::Way make(CpuJob& job, void (*describe)(const Kernel&, OneDnnCall&));

  // Of the kernel's element.
  Desc tensor(const Sizes& sizes, Tag layout) const;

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

  void select(const dnnl::primitive_desc& description);

  // Passes the job's buffer `index`, whose layout is `given`, as `argument`. If the primitive wants
  // another, it is converted outside the time.
  void bind(int argument, int64_t index, const Desc& given);

 private:
  void load_results();
  void collect_results();
  dnnl::memory allocate(const Desc& layout);
  void reorder(dnnl::memory from, dnnl::memory to);

  CpuJob& job_;
  bool widens_;  // It works on float32 copies of 16-bit operands.
  std::vector<std::pair<dnnl::memory, int64_t>> narrowed_;  // Such a result, and its buffer.
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::primitive_attr attributes_;
  dnnl::primitive_desc description_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::vector<std::pair<dnnl::memory, dnnl::memory>> results_;
  std::vector<CpuJob::Region> operands_;
  bool converts_layout_ = false;
};

// Also of integers.
void describe_matmul(const Kernel& kernel, OneDnnCall& call);

}  // namespace graphplace::replay::cpu
