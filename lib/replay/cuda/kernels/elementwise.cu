// Kernels that compute each element on its own: formulas, casts, sums and random numbers.

#include <vector>

#include "replay/common/formulas.h"
#include "replay/common/philox.h"
#include "replay/common/with_constant.h"
#include "replay/cuda/kernels/maps.h"

namespace graphplace::replay::cuda {
namespace {

template <class Real>
struct CastBody {
  Groups groups;
  Array x, result;

  GP_HOST_DEVICE void operator()(int64_t index) const {
    const Group group = groups.in_row(0, index);
    const Pack<Real> values = x.visit([&](const auto* all) {
      return converted<Real>(load_pack(all, group.column, group.count));
    });
    store_any(values, group.count, result, group.column);
  }
};

struct AddAllBody {
  Groups groups;
  const Array* inputs;
  int64_t count;
  Array result;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups.in_row(0, index);
    Floats sum{};
    for (int64_t i = 0; i < count; ++i) add_to(sum, load(inputs[i], group.column, group.count));
    store(sum, group.count, result, group.column);
  }
};

struct RandomBody {
  static_assert(kPack == kWordsPerCounter);

  Groups groups;
  Random::Kind kind;
  Array result;

  GP_DEVICE void operator()(int64_t index) const {
    const Group group = groups.in_row(0, index);
    uint32_t words[kWordsPerCounter];
    random_words(index, words);
    Floats values;
    random_values(kind, mantissa_bits(result.element), words, kPack, values.at);
    store_any(values, group.count, result, group.column);
  }
};

}  // namespace

void set_up_elementwise(GpuJob& job) {
  const Elementwise& op = job.kernel().elementwise;
  const int count = arity(op.formula);
  const std::vector<MapOperand> operands = map_operands(op, [&](int i) { return job.upload(i); });
  const Array result = job.upload(count);
  with_constant<kLastFormula>(op.formula, [&](auto formula) {
    constexpr Formula kFormula = decltype(formula)::value;
    if constexpr (takes_reals(kFormula))
      add_map<FormulaMap<kFormula>>(job, operands, result, job.buffer(count).elements);
  });
}

void set_up_cast(GpuJob& job) {
  const Groups groups(job.buffer(0).elements);
  const Array x = job.upload(0), result = job.upload(1);
  if (casts_through_float(x.element, result.element)) {
    add_launch(job, groups.per_row, CastBody<float>{groups, x, result});
  } else {
    add_launch(job, groups.per_row, CastBody<double>{groups, x, result});
  }
}

void set_up_add_n(GpuJob& job) {
  const AddN& op = job.kernel().add_n;
  const Groups groups(op.elements);
  const Array* inputs = job.copy_to_device(job.upload_range(0, op.inputs).data(), op.inputs);
  add_launch(job, groups.per_row, AddAllBody{groups, inputs, op.inputs, job.upload(op.inputs)});
}

void set_up_random(GpuJob& job) {
  const Groups groups(job.buffer(0).elements);
  add_launch(job, groups.per_row, RandomBody{groups, job.kernel().random.kind, job.upload(0)});
}

}  // namespace graphplace::replay::cuda
