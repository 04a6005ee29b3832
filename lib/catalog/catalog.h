#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attr.h"
#include "graph/dtype.h"

namespace graphplace {

// An input or output: one tensor, `count_attr` of one type, or one for each of `type_list_attr`.
struct ArgDef {
  std::string name;
  DType type = DType::unknown;
  std::string type_attr, count_attr, type_list_attr;
  bool is_ref = false;
};

struct KernelDef {
  struct Constraint {
    std::string attr;
    std::vector<std::string> allowed;  // Spelled as spell_values() does.
  };

  std::string device;  // "CPU", "GPU" or "DEFAULT".
  std::string label;
  int32_t priority = 0;
  std::vector<Constraint> constraints;
};

struct OpDef {
  std::vector<ArgDef> inputs, outputs;
  std::map<std::string, std::string, std::less<>> defaults;  // Encoded, so that Attr can view them.
  std::vector<KernelDef> kernels;
  bool is_colocation_exempt = false;
};

// The ops and kernels of one TensorFlow release, as schemas/export.py wrote them. Nothing is
// parsed until an op is asked for.
class Catalog {
 public:
  // An empty `release` means the newest. Throws Error for one that is not shipped.
  static Catalog shipped(std::string_view release);

  std::string_view release() const { return release_; }
  std::optional<OpDef> find(std::string_view op) const;
  std::vector<std::string_view> op_names() const;

 private:
  Catalog(std::string_view release, std::string_view text);

  std::string_view release_;
  std::string_view lines_;  // One op a line, sorted.
};

// An attribute's types, strings, integers or truth value, as a kernel's constraints spell them.
std::vector<std::string> spell_values(const Attr& attr);

}  // namespace graphplace
