#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "replay/common/host_memory.h"
#include "replay/kernel.h"

namespace graphplace::replay {

using Sizes = std::vector<int64_t>;
// Coordinates in a tensor; those past its rank are 0.
using Point = std::array<int64_t, kMaxRank>;

enum class Role { input, output, updated };

// What a tensor holds. Inputs are spread evenly from `low` to `high`.
struct Values {
  enum class Kind { plain, either_sign, some_zeros, indices };

  double low = -1, high = 1;
  Kind kind = Kind::plain;
};

// An operand of a kernel, in host memory.
class Tensor {
 public:
  static constexpr int64_t kElementBytes = 4;

  // `order` lists the axes from outermost to innermost in memory; empty means as they come.
  // Throws if a size is not positive or their product overflows. Takes no memory yet.
  Tensor(std::string name, Role role, Sizes sizes, Values values = {},
         const std::vector<int>& order = {});

  // Takes the memory. Inputs get values that depend only on `seed` and their place; outputs get
  // NaN, or -1 for indices, which shows what a kernel leaves unwritten.
  void materialise(uint64_t seed);

  const std::string& name() const { return name_; }
  Role role() const { return role_; }
  const Sizes& sizes() const { return sizes_; }
  int64_t elements() const { return elements_; }
  bool holds_indices() const { return values_.kind == Values::Kind::indices; }
  void* data() const { return data_.get(); }

  int64_t offset(const Point& point) const;

  double operator[](int64_t offset) const {
    if (holds_indices()) return static_cast<const int32_t*>(data())[offset];
    return static_cast<const float*>(data())[offset];
  }

  double at(int64_t i, int64_t j = 0, int64_t k = 0, int64_t l = 0) const {
    return (*this)[i * strides_[0] + j * strides_[1] + k * strides_[2] + l * strides_[3]];
  }

 private:
  std::string name_;
  Role role_;
  Sizes sizes_;
  Values values_;
  Point strides_{};
  int64_t elements_ = 1;
  HostMemory data_;
};

}  // namespace graphplace::replay
