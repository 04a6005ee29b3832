#include "analysis/memory/scratch.h"

#include <algorithm>
#include <array>

#include "base/quantities.h"

namespace graphplace {
namespace {

// In the order in which a matrix product wants them.
enum class AxisRole : uint8_t { broadcast, batch, free, contracted, summed };

struct Axis {
  AxisRole role;
  size_t label;  // Its first place in the equation.

  auto operator<=>(const Axis&) const = default;
};

class Equation {
 public:
  explicit Equation(std::string_view text) : text_(text) {
    const size_t arrow = std::min(text.find("->"), text.size()),
                 comma = std::min(text.find(','), arrow);
    terms_ = {text.substr(0, comma),
              text.substr(std::min(comma + 1, arrow), arrow - std::min(comma + 1, arrow))};
    result_ = text.substr(std::min(arrow + 2, text.size()));
  }

  std::vector<Axis> input(size_t index, int rank) const { return axes(terms_[index], rank); }
  std::vector<Axis> result(int rank) const { return axes(result_, rank); }

 private:
  std::vector<Axis> axes(std::string_view term, int rank) const {
    std::vector<Axis> all;
    for (size_t i = 0; i < term.size(); ++i) {
      const auto has = [&](std::string_view other) {
        return other.find(term[i]) != std::string_view::npos;
      };
      if (term[i] == '.') {
        all.insert(all.end(), std::max(rank + 3 - static_cast<int>(term.size()), 0),
                   {AxisRole::broadcast, 0});
        i += 2;
      } else if (has(terms_[0]) && has(terms_[1])) {
        all.push_back({has(result_) ? AxisRole::batch : AxisRole::contracted, text_.find(term[i])});
      } else {
        all.push_back({has(result_) ? AxisRole::free : AxisRole::summed, text_.find(term[i])});
      }
    }
    return all;
  }

  std::string_view text_, result_;
  std::array<std::string_view, 2> terms_;
};

// The product can take a matrix either way round.
bool is_in_order(std::vector<Axis> axes) {
  if (std::is_sorted(axes.begin(), axes.end())) return true;
  for (Axis& axis : axes) {
    if (axis.role == AxisRole::free || axis.role == AxisRole::contracted)
      axis.role = axis.role == AxisRole::free ? AxisRole::contracted : AxisRole::free;
  }
  return std::is_sorted(axes.begin(), axes.end());
}

}  // namespace

std::vector<Shape> einsum_scratch(std::string_view equation, const std::vector<Shape>& inputs,
                                  const Shape& output) {
  const Equation parsed(equation);
  std::vector<Shape> copies;
  for (size_t i = 0; i < std::min<size_t>(inputs.size(), 2); ++i) {
    const std::vector<Axis> axes = parsed.input(i, inputs[i].rank());
    if (static_cast<int>(axes.size()) != inputs[i].rank()) return {};
    Shape kept = inputs[i];
    for (int axis = 0; axis < kept.rank(); ++axis) {
      if (axes[axis].role == AxisRole::summed) kept[axis] = 1;
    }
    if (!is_in_order(axes)) copies.push_back(inputs[i]);
    if (kept != inputs[i]) copies.push_back(kept);
  }
  const std::vector<Axis> result = parsed.result(output.rank());
  if (!std::is_sorted(result.begin(), result.end())) copies.push_back(output);
  // With nothing to multiply, the last copy is the result.
  if (inputs.size() == 1 && !copies.empty()) copies.pop_back();
  return copies;
}

}  // namespace graphplace
