#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "graph/shape.h"

namespace graphplace {

// The elements of a small tensor, any of which may be unknown. Floats are the bits of a double.
using Values = std::vector<int64_t>;
inline constexpr int64_t kUnknownValue = std::numeric_limits<int64_t>::min();

// Of indices that depend on data: every number below `covered` occurs, and none reaches `limit`.
struct IndexRange {
  Dim covered = 0, limit = kUnknownDim;

  bool operator==(const IndexRange&) const = default;
};

struct Contents;

// What is known of a tensor without running the graph.
struct TensorFacts {
  Shape shape;
  std::optional<Values> values;
  NodeId handle_of = kNoNode;      // The variable, queue, table or array that it stands for.
  bool is_dead = false;            // On the branch that a Switch is known not to take.
  bool is_bound = false;           // Its sizes and values are only upper bounds.
  Dim longest_row = kUnknownDim;   // Of the row splits of a ragged tensor.
  std::vector<IndexRange> ranges;  // For each column of a matrix, or else one for all elements.
  std::shared_ptr<const Contents> contents;  // Of a list or an optional.

  bool operator==(const TensorFacts& other) const;
};

// What a list, an optional, a tensor array or a stack holds.
struct Contents {
  TensorFacts element;
  Dim length = kUnknownDim;
  bool is_written = false;  // If not, `element` is only what was declared.
  bool is_optional = false;
  // The branches of a cond put different tensors in one optional, each for its own gradient.
  std::vector<TensorFacts> by_branch;

  bool operator==(const Contents&) const = default;
};

namespace shapes {

// Where two possibilities differ, the result is unknown, or else the larger as a bound.
enum class JoinMode : uint8_t { forgets, bounds };

Dim join(Dim a, Dim b, JoinMode mode);
TensorFacts join(const TensorFacts& a, const TensorFacts& b, JoinMode mode);
Contents join(const Contents& a, const Contents& b, JoinMode mode);

}  // namespace shapes
}  // namespace graphplace
