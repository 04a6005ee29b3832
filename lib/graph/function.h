#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/name_table.h"

namespace graphplace {

// The fields of FunctionDef, and of the library that lists them.
namespace function_field {
enum : uint32_t { kSignature = 1, kNode = 3, kReturn = 4, kAttr = 5, kControlReturn = 6 };
enum : uint32_t { kFunction = 1, kSignatureName = 1 };
}  // namespace function_field

using FunctionId = int32_t;
inline constexpr FunctionId kNoFunction = NameTable::kMissing;

// A GraphDef's functions, as views of their FunctionDefs.
class FunctionLibrary {
 public:
  // Of two with one name, the first counts.
  void add(std::string_view definition);

  FunctionId size() const { return names_.size(); }
  FunctionId find(std::string_view name) const { return names_.find(name); }
  const std::vector<std::string_view>& names() const { return names_.names(); }
  std::string_view name(FunctionId function) const { return names_[function]; }
  std::string_view definition(FunctionId function) const { return definitions_[function]; }
  // Its OpDef.
  std::string_view signature(FunctionId function) const;
  // Its NodeDefs.
  std::vector<std::string_view> nodes(FunctionId function) const;

 private:
  NameTable names_;
  std::vector<std::string_view> definitions_;
};

}  // namespace graphplace
