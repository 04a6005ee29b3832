#include "tensorflow/functions/own_scope.h"

#include <utility>
#include <vector>

#include "base/text.h"

namespace graphplace::tf {

namespace {

// Lowering puts a body under "while/body/_12", and a call's helpers under "Func/CALL/input/_3".
bool is_lowered_number(std::string_view part) {
  return part.starts_with('_') && parse_count(part.substr(1));
}

}  // namespace

std::string own_scope(std::string_view node) {
  std::vector<std::string_view> parts = split(node, '/'), kept;
  if (!parts.empty() && !is_lowered_number(parts.back())) parts.pop_back();
  bool starts_body = false;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string_view part = parts[i];
    const bool is_lowered = i + 2 < parts.size() && is_lowered_number(parts[i + 2]);
    if (part.ends_with("_grad")) break;
    if (is_numbered(part, "gradients")) {
      kept.clear();
    } else if (is_lowered || part == "gradient_tape" || is_numbered(part, "PartitionedCall") ||
               is_numbered(part, "StatefulPartitionedCall")) {
      starts_body = true;
      i += is_lowered ? 2 : 0;
    } else if (part != "Func" && !(is_numbered(part, "replica") && part != "replica")) {
      // A body's names often repeat the scope of its call.
      if (std::exchange(starts_body, false) && !kept.empty() && kept[0] == part) kept.clear();
      kept.push_back(part);
    }
  }
  std::string scope;
  for (const std::string_view part : kept) scope.append(scope.empty() ? "" : "/").append(part);
  return scope;
}

}  // namespace graphplace::tf
