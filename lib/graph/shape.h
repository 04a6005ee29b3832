#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/dtype.h"

namespace graphplace {

using Dim = int64_t;
inline constexpr Dim kUnknownDim = -1;

// A tensor's dimensions, of which any, or even their number, may be unknown.
class Shape {
 public:
  // TensorFlow's own limit.
  static constexpr int kMaxRank = 254;

  Shape() = default;  // Unknown rank.
  Shape(std::initializer_list<Dim> dims) : dims_(dims), has_rank_(true) {}
  explicit Shape(std::vector<Dim> dims) : dims_(std::move(dims)), has_rank_(true) {}

  static Shape scalar() { return of_rank(0); }
  static Shape of_rank(int rank) { return Shape(std::vector<Dim>(rank, kUnknownDim)); }

  bool has_rank() const { return has_rank_; }
  // 0 if unknown: ask has_rank() first.
  int rank() const { return static_cast<int>(dims_.size()); }
  const std::vector<Dim>& dims() const { return dims_; }
  Dim operator[](int axis) const { return dims_[axis]; }
  Dim& operator[](int axis) { return dims_[axis]; }
  // Unknown for an axis past the last.
  Dim size_along(int axis) const { return axis < rank() ? dims_[axis] : kUnknownDim; }

  bool is_known() const;
  // Nothing if unknown, or too many to count.
  std::optional<int64_t> elements() const;
  std::optional<int64_t> bytes(DType dtype) const;

  // The dimensions from `begin` up to `end`, or to the last.
  Shape slice(int begin, int end = kMaxRank) const;
  // These dimensions, then the other's.
  Shape operator+(const Shape& other) const;
  bool operator==(const Shape&) const = default;

  // "[32, ?, 3]", or "?" for an unknown rank.
  std::string to_string() const;

 private:
  std::vector<Dim> dims_;
  bool has_rank_ = false;
};

// What either says of one tensor; nothing if they disagree.
std::optional<Shape> unify(const Shape& a, const Shape& b);

// What holds for both.
Shape relax(const Shape& a, const Shape& b);

}  // namespace graphplace
