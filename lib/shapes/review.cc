#include <fmt/core.h>

#include <set>

#include "base/quantities.h"
#include "base/text.h"
#include "shapes/shapes.h"

namespace graphplace {
namespace {

// The first output whose shape is not fully known.
std::optional<Port> open_output(const ShapedGraph& shaped, NodeId node) {
  for (int32_t slot = 0; slot < shaped.typed.output_count(node); ++slot) {
    if (!shaped.shape({node, slot}).is_known()) return Port{node, slot};
  }
  return std::nullopt;
}

void review_inputs(const ShapedGraph& shaped, const std::vector<bool>& relevant,
                   std::vector<Diagnostic>& warnings) {
  Diagnostic warning{.code = "unknown_input_shape"};
  std::vector<std::string> described;
  bool batch_suffices = true;
  for (const NodeId node : shaped.shapes.open_inputs) {
    const auto port = open_output(shaped, node);
    if (!relevant[node] || !port) continue;
    const Shape& shape = shaped.shape(*port);
    const std::string_view name = shaped.graph().name(node);
    warning.nodes.emplace_back(name);
    described.push_back(
        fmt::format("'{}' is {}", name, shape.has_rank() ? shape.to_string() : "of unknown rank"));
    if (batch_suffices && !shape.slice(1).is_known()) {
      batch_suffices = false;
      warning.fix = fmt::format("pass --input {}{}=SHAPE, such as 32x128, or empty for a scalar",
                                name, port->slot > 0 ? fmt::format(":{}", port->slot) : "");
    }
  }
  if (warning.nodes.empty()) return;
  warning.message = "input shapes are open: " + listed(described);
  if (batch_suffices) warning.fix = "pass --batch N";
  warnings.push_back(std::move(warning));
}

void review_rules(const ShapedGraph& shaped, const std::vector<bool>& relevant,
                  std::vector<Diagnostic>& warnings) {
  std::vector<std::string> nodes;
  std::set<std::string> ops;
  for (const NodeId node : shaped.shapes.without_rule) {
    if (!relevant[node] || !open_output(shaped, node)) continue;
    nodes.emplace_back(shaped.graph().name(node));
    ops.emplace(shaped.graph().op(node));
  }
  if (nodes.empty()) return;
  warnings.push_back({"no_shape_rule", nodes,
                      fmt::format("no shape rule for {} ({})", listed({ops.begin(), ops.end()}),
                                  counted(static_cast<int64_t>(nodes.size()), "node")),
                      "export with add_shapes=True, or set such an output with --input"});
}

}  // namespace

Diagnostics review_shapes(const ShapedGraph& shaped, const std::vector<bool>& relevant) {
  const Graph& graph = shaped.graph();
  Diagnostics result;
  for (const auto& [node, mismatch] : shaped.shapes.mismatches) {
    if (!relevant[node]) continue;
    (mismatch.is_in_branch ? result.warnings : result.errors)
        .push_back(
            {"shape_mismatch",
             {std::string(graph.name(node))},
             fmt::format("'{}' ({}){}: {}", graph.name(node), graph.op(node),
                         mismatch.is_in_branch ? ", if its branch is taken" : "", mismatch.cause),
             "check --batch and --input, then the nodes that feed it"});
  }
  if (shaped.shapes.batch_is_unused) {
    result.warnings.push_back(
        {.code = "batch_unused",
         .message = "--batch changes nothing: no input has an unknown leading dimension",
         .fix = "drop it, or set an input's whole shape with --input"});
  }
  review_inputs(shaped, relevant, result.warnings);
  review_rules(shaped, relevant, result.warnings);
  return result;
}

}  // namespace graphplace
