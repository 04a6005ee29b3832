#include "graph/function.h"

#include "base/wire.h"

namespace graphplace {

void FunctionLibrary::add(std::string_view definition) {
  const std::string_view signature = wire::bytes_field(definition, function_field::kSignature);
  const FunctionId fresh = size();
  if (names_.intern(wire::bytes_field(signature, function_field::kSignatureName)) == fresh) {
    definitions_.push_back(definition);
  }
}

std::string_view FunctionLibrary::signature(FunctionId function) const {
  return wire::bytes_field(definition(function), function_field::kSignature);
}

std::vector<std::string_view> FunctionLibrary::nodes(FunctionId function) const {
  return wire::all_bytes(definition(function), function_field::kNode);
}

}  // namespace graphplace
