#include "tensorflow/catalog/op_registry.h"

#include "base/wire.h"
#include "tensorflow/catalog/file_info.h"

namespace graphplace::tf {

const OpRegistry::Entry& OpRegistry::find(std::string_view op) {
  const auto [entry, is_new] = entries_.try_emplace(op);
  if (is_new) entry->second = look_up(op);
  return entry->second;
}

OpRegistry::Entry OpRegistry::look_up(std::string_view op) const {
  if (auto definition = catalog_.find(op)) return {Source::catalog, std::move(definition)};
  if (const FunctionId function = model_.functions.find(op); function != kNoFunction) {
    return {Source::function,
            decode_op_def(function_signature(model_.functions.definition(function)))};
  }
  auto listed = listed_op(model_, op);
  return {listed ? Source::file : Source::none, std::move(listed)};
}

std::optional<OpDef> listed_op(const Model& model, std::string_view op) {
  enum : uint32_t { kOp = 1, kName = 1 };
  for (const std::string_view listed : wire::all_bytes(info(model).op_list, kOp)) {
    if (wire::bytes_field(listed, kName) == op) return decode_op_def(listed);
  }
  return std::nullopt;
}

}  // namespace graphplace::tf
