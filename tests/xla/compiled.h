#pragma once

#include "base/containers.h"
#include "base/text.h"
#include "support/graphs.h"
#include "tensorflow/xla/compiler.h"

namespace graphplace::test {

struct CompileSetup {
  double capability = 8.0;
  std::map<std::string, int64_t> sizes;  // As --size gives them.
  bool fetches_all = false;
};

// A graph compiled whole for a GPU. Its result is `out`.
struct Compiled : CompiledCall {
  explicit Compiled(std::string_view lines, const CompileSetup& setup = {}) : graph(lines) {
    GivenSizes given;
    for (const auto& [name, bytes] : setup.sizes) given[{graph.id(name), 0}] = bytes;
    nodes = graph.model.graph.order();
    for (const NodeId node : setup.fetches_all ? nodes : std::vector{graph.id("out")}) {
      for (int32_t slot = 0; slot < graph.typed.output_count(node); ++slot)
        results.push_back({node, slot});
    }
    const std::vector<bool> is_gradient(nodes.size());
    xla::compile(
        {graph.shaped, TensorSizes(graph.shaped, given), is_gradient, true, setup.capability},
        *this);
  }

  // What the block holds at its fullest: "a=400 b=100", by name.
  std::string held() const {
    return spelled(transformed(
        live, [](const LiveTensor& each) { return std::pair(each.tensor.node, each.bytes); }));
  }
  // The same for the bytes that each kernel moves.
  std::string moved() const { return spelled({kernels.begin(), kernels.end()}); }

  std::string spelled(const std::vector<std::pair<NodeId, int64_t>>& amounts) const {
    std::vector<std::string> parts = transformed(amounts, [&](const auto& amount) {
      return std::string(graph.model.graph.name(amount.first)) + "=" +
             std::to_string(amount.second);
    });
    std::ranges::sort(parts);
    return joined(parts, " ");
  }

  Analysis graph;
};

}  // namespace graphplace::test
