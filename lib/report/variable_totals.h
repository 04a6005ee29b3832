#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/report.h"

// The sums that `variables` gives, as text and as JSON.
namespace graphplace::report {

struct VariableTotal {
  std::string name;
  std::vector<const Variable*> members;
  Size elements, bytes;

  void add(const Variable& variable) {
    members.push_back(&variable);
    elements += Size::exactly(variable.shape.elements());
    bytes += Size::exactly(variable.bytes());
  }
};

// Groups in order of first mention.
class VariableGroups {
 public:
  void add(std::string_view name, const Variable& variable) {
    const size_t index = places_.try_emplace(std::string(name), all_.size()).first->second;
    if (index == all_.size()) all_.push_back({std::string(name)});
    all_[index].add(variable);
  }

  std::vector<VariableTotal> largest_first() && {
    std::ranges::stable_sort(all_, [](const VariableTotal& a, const VariableTotal& b) {
      return a.bytes.least > b.bytes.least;
    });
    return std::move(all_);
  }

 private:
  std::map<std::string, size_t> places_;
  std::vector<VariableTotal> all_;
};

struct VariableSummary {
  VariableTotal all;
  std::vector<VariableTotal> by_dtype, by_collection, by_scope, by_device, wholes;
};

VariableSummary summarize_variables(const Report& report);

// Of a partitioned variable. Without a record of it, parts are taken to be rows.
Shape whole_shape(const VariableTotal& whole);

}  // namespace graphplace::report
