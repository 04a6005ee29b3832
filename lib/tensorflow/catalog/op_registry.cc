#include "tensorflow/catalog/op_registry.h"

#include "base/wire.h"
#include "tensorflow/catalog/file_info.h"

namespace graphplace::tf {

const OpRegistry::Entry& OpRegistry::find(std::string_view op) {
  const auto [found, is_new] = entries_.try_emplace(op);
  Entry& entry = found->second;
  if (!is_new) return entry;
  if (auto definition = catalog_.find(op)) {
    entry = {Source::catalog, std::move(definition)};
  } else if (const FunctionId id = model_.functions.find(op); id != kNoFunction) {
    entry = {Source::function, decode_op_def(function_signature(model_.functions.definition(id)))};
  } else if (auto listed = listed_op(model_, op)) {
    entry = {Source::file, std::move(listed)};
  }
  return entry;
}

std::optional<OpDef> listed_op(const Model& model, std::string_view op) {
  enum : uint32_t { kOp = 1, kName = 1 };
  for (const std::string_view listed : wire::all_bytes(info(model).op_list, kOp)) {
    if (wire::bytes_field(listed, kName) == op) return decode_op_def(listed);
  }
  return std::nullopt;
}

}  // namespace graphplace::tf
