#include "analysis/cost/contraction.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>

namespace graphplace {
namespace {

// A letter, or below 0 an axis of the ellipsis, counted from its end.
using Label = int;
using Term = std::vector<std::pair<Label, Dim>>;

// Without axes of 1, which broadcast. Nothing if the subscripts do not fit the shape.
std::optional<Term> term_of(std::string_view subscripts, const Shape& shape) {
  const size_t dots = subscripts.find("...");
  const int letters =
      static_cast<int>(subscripts.size()) - (dots == std::string_view::npos ? 0 : 3);
  if (shape.elements().value_or(0) == 0 || letters > shape.rank()) return std::nullopt;
  std::vector<Label> labels;
  for (size_t i = 0; i < subscripts.size(); i += i == dots ? 3 : 1) {
    if (i != dots) labels.push_back(static_cast<unsigned char>(subscripts[i]));
    for (int axis = letters - shape.rank(); i == dots && axis < 0; ++axis) labels.push_back(axis);
  }
  if (static_cast<int>(labels.size()) != shape.rank()) return std::nullopt;
  Term term;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) term.emplace_back(labels[axis], shape[axis]);
  }
  return term;
}

}  // namespace

std::optional<Contraction> contraction_of(const ShapedGraph& shaped, NodeId einsum) {
  const std::string_view equation = shaped.typed.attr(einsum, "equation").string();
  const size_t comma = equation.find(','), arrow = equation.find("->");
  if (arrow == std::string_view::npos || comma > arrow) return std::nullopt;
  const std::array terms = {
      term_of(equation.substr(0, comma), shaped.input_shape(einsum, 0)),
      term_of(equation.substr(comma + 1, arrow - comma - 1), shaped.input_shape(einsum, 1)),
      term_of(equation.substr(arrow + 2), shaped.output_shape(einsum))};

  std::map<Label, unsigned> holders;  // A bit for each term.
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!terms[i]) return std::nullopt;
    for (const auto& [label, size] : *terms[i]) {
      if ((holders[label] >> i & 1) != 0) return std::nullopt;
      holders[label] |= 1U << i;
    }
  }
  constexpr std::string_view kRoleByHolders = "???k?mnb";
  Contraction product;
  std::array<std::string, 3> orders;
  std::map<char, std::array<std::vector<Label>, 3>> labels_by_role;
  for (size_t i = 0; i < terms.size(); ++i) {
    for (const auto& [label, size] : *terms[i]) {
      const char role = kRoleByHolders[holders[label]];
      if (role == '?') return std::nullopt;
      labels_by_role[role][i].push_back(label);
      if (!orders[i].ends_with(role)) orders[i] += role;
      if (i == 0) (role == 'b' ? product.batch : role == 'm' ? product.m : product.k) *= size;
      if (i == 1 && role == 'n') product.n *= size;
    }
  }
  product.transpose_a = product.m > 1 && orders[0].find('k') < orders[0].find('m');
  product.transpose_b = product.k > 1 && orders[1].find('n') < orders[1].find('k');
  product.needs_transposing = std::ranges::any_of(orders, [](const auto& order) {
    return order.size() > (order.starts_with('b') ? 3 : 2) || order.find('b', 1) != order.npos;
  });
  for (const auto& [role, labels] : labels_by_role) {
    const std::vector<Label>& first = labels[role == 'n' ? 1 : 0];
    for (const auto& other : labels) product.needs_transposing |= !other.empty() && other != first;
  }
  return product;
}

}  // namespace graphplace
