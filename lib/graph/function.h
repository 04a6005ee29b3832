#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/name_table.h"

namespace graphplace {

using FunctionId = int32_t;
inline constexpr FunctionId kNoFunction = NameTable::kMissing;

// A file's functions, as views of their definitions, which only its framework reads.
class FunctionLibrary {
 public:
  // Of two with one name, the first counts.
  void add(std::string_view name, std::string_view definition) {
    if (names_.intern(name) == std::ssize(definitions_)) definitions_.push_back(definition);
  }

  FunctionId size() const { return names_.size(); }
  FunctionId find(std::string_view name) const { return names_.find(name); }
  const std::vector<std::string_view>& names() const { return names_.names(); }
  std::string_view name(FunctionId function) const { return names_[function]; }
  std::string_view definition(FunctionId function) const { return definitions_[function]; }

 private:
  NameTable names_;
  std::vector<std::string_view> definitions_;
};

}  // namespace graphplace
