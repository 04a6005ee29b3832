#include "replay/describe/node_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "analysis/shapes/context.h"
#include "base/text.h"
#include "replay/common/conventions.h"

namespace graphplace::replay {
namespace {

constexpr std::pair<DType, Element> kElements[] = {
    {DType::uint8, Element::uint8},     {DType::boolean, Element::boolean},
    {DType::float16, Element::float16}, {DType::bfloat16, Element::bfloat16},
    {DType::int32, Element::int32},     {DType::float32, Element::float32},
    {DType::int64, Element::int64},     {DType::float64, Element::float64}};

std::optional<Element> element_of(DType dtype) {
  for (const auto& [known, element] : kElements) {
    if (known == dtype) return element;
  }
  return std::nullopt;
}

Element floating_element(DType dtype) {
  const Element element = NodeView::exactly(dtype);
  if (!is_floating(element)) throw no_kernel_for(dtype);
  return element;
}

}  // namespace

Unsupported no_kernel_for(DType dtype) {
  return {fmt::format("replay has no kernel for it in {}", dtype_name(dtype))};
}

bool NodeView::is(std::string_view ops) const { return is_one_of(op(), ops); }

Port NodeView::source(int input) const {
  if (input < 0 || input >= input_count()) throw Unsupported{"it lacks an input"};
  return shaped.graph().data_inputs(node)[input];
}

std::optional<int> NodeView::find_input(std::string_view name) const {
  for (int input = 0; input < input_count(); ++input) {
    if (shaped.typed.input_name(node, input) == name) return input;
  }
  return std::nullopt;
}

bool NodeView::is_constant(int input) const {
  const Graph& graph = shaped.graph();
  const NodeId owner = source(input).node;
  return graph.role(owner) == graphplace::Role::constant ||
         (graph.is_variable(owner) && !graph.framework().traits().trains);
}

Shape NodeView::variable(int input) const {
  const NodeId owner = shaped.facts(source(input)).handle_of;
  if (dtype(input) != DType::resource) return this->input(input);
  return usable(owner == kNoNode ? Shape() : shaped.variable_shape(owner));
}

Shape NodeView::usable(Shape shape) {
  if (!shape.elements()) throw Unsupported{"its shapes are not all known"};
  if (shape.elements() == 0) throw Unsupported{"a tensor is empty"};
  return shape;
}

Values NodeView::values(int input, std::string_view what) const {
  const std::optional<Values>& known = shaped.facts(source(input)).values;
  if (!known || std::count(known->begin(), known->end(), kUnknownValue) > 0) {
    throw Unsupported{fmt::format("its {} not known", what)};
  }
  return *known;
}

int64_t NodeView::value_at(int input, size_t index) const {
  const std::optional<Values>& known = shaped.facts(source(input)).values;
  return known && index < known->size() ? (*known)[index] : kUnknownValue;
}

int NodeView::axis(int input, int rank) const {
  if (value_at(input, 0) == kUnknownValue) throw Unsupported{"its axis is not known"};
  return shapes::normalized_axis(value_at(input, 0), rank);
}

Element NodeView::floating(int input) const { return floating_element(dtype(input)); }
Element NodeView::floating_result() const { return floating_element(result_dtype()); }

Element NodeView::number(int input) const {
  const Element element = exactly(dtype(input));
  return is_integer(element) || element == Element::boolean ? element : floating(input);
}

Element NodeView::exactly(DType dtype) {
  if (const std::optional<Element> element = element_of(dtype)) return *element;
  throw no_kernel_for(dtype);
}

Element NodeView::moved(DType dtype) {
  if (const std::optional<Element> element = element_of(dtype)) return *element;
  for (const auto& [known, element] : kElements) {
    if (element_bytes(dtype) == size_of(element)) return element;
  }
  throw no_kernel_for(dtype);
}

DType NodeView::result_dtype() const {
  return shaped.typed.output_count(node) > 0 ? shaped.typed.type({node, 0}).dtype : DType::unknown;
}

Shape of_rank(Shape shape, int least, int most) {
  if (shape.rank() < least || shape.rank() > most) {
    throw Unsupported{fmt::format("replay has no kernel for rank {}", shape.rank())};
  }
  return shape;
}

Dims dims_of(const Shape& shape) {
  Dims dims{.rank = of_rank(shape, 0, kMaxRank).rank()};
  std::copy(shape.dims().begin(), shape.dims().end(), dims.size.begin());
  return dims;
}

std::variant<Task, Unsupported> describe_node(const ShapedGraph& shaped, NodeId node) {
  if (shaped.typed.is_call(node)) return Unsupported{"a call that is not inlined"};
  if (shaped.shapes.mismatches.contains(node)) return Unsupported{"its shapes do not match"};
  const auto rule = shaped.graph().record(node).kernel;
  if (rule == nullptr) return Unsupported{"replay has no kernel for this op"};
  try {
    return rule({shaped, node});
  } catch (const Unsupported& unsupported) {
    return unsupported;
  } catch (const shapes::Mismatch& mismatch) {
    return Unsupported{mismatch.what()};
  }
}

}  // namespace graphplace::replay
