#include "tensorflow/ops/ops.h"

#include "base/name_table.h"
#include "tensorflow/ops/family.h"

namespace graphplace::tf {

namespace {

template <class Visit>
void for_each_listed_op(Visit visit) {
  using namespace ops;
  for (const auto family :
       {array_ops(),     collective_ops(), container_ops(), control_ops(), convolution_ops(),
        image_ops(),     index_ops(),      layout_ops(),    linalg_ops(),  math_ops(),
        nn_ops(),        pooling_ops(),    quantized_ops(), random_ops(),  recurrent_ops(),
        reduction_ops(), signal_ops(),     slicing_ops(),   sparse_ops(),  state_ops(),
        string_ops(),    update_ops()}) {
    for (const OpRow& row : family) {
      for (const std::string_view name : split(row.names, ' ')) visit(name, row.op);
    }
  }
}

}  // namespace

const Op& find_op(std::string_view name) {
  static const auto kIndex = [] {
    std::pair<NameTable, std::vector<const Op*>> index;
    for_each_listed_op([&](std::string_view each, const Op& op) {
      if (index.first.intern(each) == std::ssize(index.second)) index.second.push_back(&op);
    });
    return index;
  }();
  static constexpr Op kUnlisted;
  const int32_t id = kIndex.first.find(name);
  return id == NameTable::kMissing ? kUnlisted : *kIndex.second[id];
}

std::vector<std::string_view> listed_ops() {
  std::vector<std::string_view> names;
  for_each_listed_op([&](std::string_view name, const Op&) { names.push_back(name); });
  return names;
}

bool is_optimizer_op(std::string_view op) {
  if (op.starts_with("Resource")) op.remove_prefix(std::string_view("Resource").size());
  return op.starts_with("Apply") || op.starts_with("SparseApply");
}

}  // namespace graphplace::tf
