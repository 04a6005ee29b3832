#pragma once

#include <map>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/diff/diff.h"

namespace graphplace::diff {

// Gathers nodes by their devices and outermost name scope, and labels each heap with the deepest
// scope that holds all of it.
class Folder {
 public:
  // The name must outlive the folder.
  void add(std::string_view name, Size bytes, DeviceId from, DeviceId to);
  // Largest first.
  std::vector<Fold> folds() const;

 private:
  struct Heap {
    std::string_view first, common;
    Fold fold;
  };

  std::map<std::tuple<DeviceId, DeviceId, std::string_view>, Heap> heaps_;
};

}  // namespace graphplace::diff
