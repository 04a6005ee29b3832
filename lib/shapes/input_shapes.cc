#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "shapes/shapes.h"

namespace graphplace {
namespace {

Port find_input(const Model& model, std::string_view name, const std::string& place) {
  const TensorName tensor = TensorName::parse(name);
  if (model.graph.find(tensor.node) == kNoNode) {
    for (const auto& signature : model.signatures) {
      const auto found = signature.second.inputs.find(name);
      if (found != signature.second.inputs.end()) return found->second;
    }
  }
  return {model.require_node(tensor.node, place), tensor.slot};
}

Shape parse_shape(std::string_view text, std::optional<int64_t> batch, const std::string& place) {
  const char* example = "write sizes like 8x224x224x3 or Bx512, and nothing for a scalar";
  std::vector<Dim> dims;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find('x', start), text.size());
    const std::string_view size = text.substr(start, end - start);
    if (size == "B" && !batch) throw Error(place, "B stands for the batch", "add --batch N");
    const auto dim = size == "B" ? batch : parse_count(size);
    if (!dim) throw Error(place, fmt::format("'{}' is not a size", size), example);
    dims.push_back(*dim);
    start = end + 1;
  }
  Shape shape(std::move(dims));
  if (!shape.elements() || shape.rank() > Shape::kMaxRank) {
    throw Error(place, "no tensor can be that large", example);
  }
  return shape;
}

}  // namespace

InputShapes parse_input_shapes(const TypedGraph& typed, const std::vector<std::string>& specs,
                               std::optional<int64_t> batch) {
  InputShapes inputs{.batch = batch};
  for (const std::string_view spec : specs) {
    const std::string place = fmt::format("--input {}", spec);
    const size_t equals = spec.rfind('=');
    if (equals == std::string_view::npos) {
      throw Error(place, "no shape is given", "write NAME=8x224x224x3");
    }
    const Port port = find_input(typed.model(), spec.substr(0, equals), place);
    const Shape shape = parse_shape(spec.substr(equals + 1), batch, place);
    typed.require_output(port, place);
    const Graph& graph = typed.graph();
    const Shape declared = graph.attr(port.node, "shape").shape();
    if (graph.op(port.node).starts_with("Placeholder") && declared.rank() > 0 &&
        !unify(declared, shape)) {
      throw Error(place,
                  fmt::format("'{}' takes {}, not {}", graph.name(port.node), declared.to_string(),
                              shape.to_string()),
                  "give sizes only where the graph has a ?, and repeat the others");
    }
    inputs.fixed[port] = shape;
    inputs.fixed_use_batch |= spec.find('B', equals) != std::string_view::npos;
  }
  return inputs;
}

}  // namespace graphplace
