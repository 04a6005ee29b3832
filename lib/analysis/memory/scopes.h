#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace graphplace {

struct NamedBytes {
  std::string_view name;
  int64_t bytes;
};

// For each name, the name scope to count it under; empty if it has none. A scope that holds most of
// the bytes says little, so its inner scopes take its place.
std::vector<std::string_view> telling_scopes(const std::vector<NamedBytes>& items);

}  // namespace graphplace
