#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/common/host_memory.h"
#include "replay/kernel.h"

namespace graphplace::replay {

using Sizes = std::vector<int64_t>;
// Coordinates in a tensor; those past its rank are 0.
using Point = std::array<int64_t, kMaxRank>;

// A well-mixed number for each pair: the same on every machine, unlike <random>'s distributions.
constexpr uint64_t mix(uint64_t seed, uint64_t counter) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  uint64_t bits = seed * kGoldenRatio + counter + 1;
  for (int round = 0; round < 3; ++round) {
    bits *= kGoldenRatio;
    bits ^= bits >> 32;
  }
  return bits;
}

enum class Role { input, output, updated };

// What a tensor holds. Inputs are spread evenly from `low` to `high`.
struct Distribution {
  enum class Kind {
    plain,
    either_sign,
    some_zeros,
    whole,     // Whole numbers below `high`, as are the next two.
    distinct,  // Needs as many numbers as elements.
    sorted,
  };

  double low = -1, high = 1;
  Kind kind = Kind::plain;
};

// An operand of a kernel, in host memory.
class Tensor {
 public:
  // `order` lists the axes from outermost to innermost in memory; empty means as they come.
  // Throws if a size is not positive or their product overflows. Takes no memory yet.
  Tensor(std::string name, Role role, Element element, Sizes sizes, Distribution values = {},
         const std::vector<int>& order = {});

  // Takes the memory. Inputs get values that depend only on `seed` and their place. Outputs get
  // a value that no kernel writes, which shows what one leaves unwritten.
  void materialise(uint64_t seed);
  // The first element that is so, or is not finite.
  std::optional<int64_t> first_unwritten() const;

  const std::string& name() const { return name_; }
  Role role() const { return role_; }
  Element element() const { return element_; }
  const Sizes& sizes() const { return sizes_; }
  int64_t elements() const { return elements_; }
  int64_t bytes() const;
  void* data() const { return data_.get(); }

  int64_t offset(const Point& point) const;

  double operator[](int64_t offset) const {
    if (element_ == Element::float32) return static_cast<const float*>(data())[offset];
    return decoded(offset);
  }

  double at(int64_t i, int64_t j = 0, int64_t k = 0, int64_t l = 0, int64_t m = 0) const {
    return (*this)[i * strides_[0] + j * strides_[1] + k * strides_[2] + l * strides_[3] +
                   m * strides_[4]];
  }

  int64_t index_at(int64_t offset) const { return static_cast<int64_t>((*this)[offset]); }

 private:
  double decoded(int64_t offset) const;

  std::string name_;
  Role role_;
  Element element_;
  Sizes sizes_;
  Distribution values_;
  Point strides_{};
  int64_t elements_ = 1;
  HostMemory data_;
};

using Operands = std::vector<Tensor>;

// The kernel's tensors in the order of abi.h, without memory. Whatever their layout, images have
// the axes N, C, H, W, D, filters H, W, I, O, D and matrices batch, row, column.
// Throws if the description contradicts itself, so no back end sees one that does.
Operands operands_of(const Task& task);

}  // namespace graphplace::replay
