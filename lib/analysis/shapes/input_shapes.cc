#include "analysis/shapes/input_shapes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "tensorflow/shapes/variable_shapes.h"

namespace graphplace {
namespace {

std::vector<Port> find_inputs(const Model& model, std::string_view name, const std::string& place) {
  const TensorName tensor = TensorName::parse(name);
  const NodeId named = model.graph.find(tensor.node);
  std::vector<Port> ports;
  for (const auto& signature : model.signatures) {
    const auto found = signature.second.inputs.find(name);
    if (found != signature.second.inputs.end()) ports.push_back(found->second);
  }
  // A key may also be the name of some node that is no input.
  if (ports.empty() || (named != kNoNode && model.graph.record(named).can_be_fed()))
    ports.push_back({model.require_node(tensor.node, place), tensor.slot});
  return ports;
}

Shape parse_shape(std::string_view text, std::optional<int64_t> batch, const std::string& place) {
  const char* example = "write sizes like 8x224x224x3 or Bx512, and nothing for a scalar";
  std::vector<Dim> dims;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find('x', start), text.size());
    const std::string_view size = text.substr(start, end - start);
    if (size == "B" && !batch) throw Error(place, "B stands for the batch", "add --batch N");
    const auto dim = size == "B" ? batch : parse_count(size);
    if (!dim && size.starts_with('-'))
      throw Error(place, fmt::format("a size cannot be negative, as {} is", size), example);
    if (!dim && !size.empty() && size.find_first_not_of("0123456789") == std::string_view::npos)
      throw Error(place, fmt::format("{} overflows 64 bits", size), example);
    if (!dim) throw Error(place, fmt::format("'{}' is not a size", size), example);
    dims.push_back(*dim);
    start = end + 1;
  }
  Shape shape(std::move(dims));
  if (!shape.elements() || shape.rank() > Shape::kMaxRank) {
    throw Error(place, "no tensor can be that large: its size overflows 64 bits", example);
  }
  return shape;
}

void add_shapes(const TypedGraph& typed, std::string_view flag,
                const std::vector<std::string>& specs, std::map<Port, Shape>& into,
                InputShapes& inputs) {
  const Graph& graph = typed.graph();
  for (const std::string_view spec : specs) {
    const std::string place = fmt::format("{} {}", flag, spec);
    const auto [ports, text] =
        parse_assignment(typed.model(), spec, place, "write NAME=8x224x224x3");
    const Shape shape = parse_shape(text, inputs.batch, place);
    const auto declared = [&](const Port& port) { return graph.attr(port.node, "shape").shape(); };
    // Signatures may give one key different shapes.
    bool is_taken = false;
    for (const Port& port : ports) {
      typed.require_output(port, place);

      const bool is_declared =
          graph.record(port.node).can_be_fed() ||
          (graph.is_variable(port.node) && !shapes::is_resizable(typed, port.node));
      const bool may_be_old_scalar = declared(port).rank() == 0 && ports.size() == 1;
      if (is_declared && !may_be_old_scalar && !unify(declared(port), shape)) continue;
      into[port] = shape;
      is_taken = true;
    }
    if (!is_taken) {
      throw Error(place,
                  fmt::format("'{}' takes {}, not {}", graph.name(ports[0].node),
                              declared(ports[0]).to_string(), shape.to_string()),
                  "give sizes only where the graph has a ?, and repeat the others");
    }
    inputs.fixed_use_batch |= text.find('B') != std::string_view::npos;
  }
}

Counts parse_counts(std::string_view flag, const std::vector<std::string>& specs) {
  Counts counts;
  for (const std::string& spec : specs) {
    const size_t equals = spec.rfind('=');
    const std::string number = spec.substr(equals + 1);
    const auto count = parse_count(number);
    if (!count) {
      throw Error(fmt::format("{} {}", flag, spec),
                  fmt::format("'{}' is out of range, or not a whole number", number),
                  "write N for all, or NAME=N for one");
    }
    counts.by_name[equals == std::string::npos ? "" : spec.substr(0, equals)] = *count;
  }
  return counts;
}

}  // namespace

std::optional<int64_t> Counts::find(std::string_view name, std::string_view other_name) const {
  for (const std::string_view key : {name, other_name, std::string_view()}) {
    if (const auto found = by_name.find(key); found != by_name.end()) return found->second;
  }
  return std::nullopt;
}

std::pair<std::vector<Port>, std::string_view> parse_assignment(const Model& model,
                                                                std::string_view spec,
                                                                const std::string& place,
                                                                const char* form) {
  const size_t equals = spec.rfind('=');
  if (equals == std::string_view::npos) throw Error(place, "it has no '='", form);
  return {find_inputs(model, spec.substr(0, equals), place), spec.substr(equals + 1)};
}

std::string flag_name(const Graph& graph, Port tensor) {
  const std::string_view node = graph.name(tensor.node);
  return tensor.slot > 0 ? fmt::format("{}:{}", node, tensor.slot) : std::string(node);
}

InputShapes parse_input_shapes(const TypedGraph& typed, const ShapeFlags& flags) {
  InputShapes inputs{
      .batch = flags.batch,
      .values_per_example = parse_counts("--values-per-example", flags.values_per_example),
      .iterations = parse_counts("--iterations", flags.iterations),
      .ignores_annotations = flags.ignores_annotations,
      .stated_batches = flags.stated_batches,
      .sparse_parts = find_sparse_parts(typed)};
  add_shapes(typed, "--input", flags.inputs, inputs.fixed, inputs);
  add_shapes(typed, "--assume", flags.assumptions, inputs.assumed, inputs);
  return inputs;
}

}  // namespace graphplace
