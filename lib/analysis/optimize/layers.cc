#include "analysis/optimize/units.h"

#include <unordered_map>

namespace graphplace::optimize {
namespace {

constexpr int32_t kNoLayer = INT32_MAX;

class LayerFinder {
 public:
  LayerFinder(const StepWork& work, const Units& units)
      : work_(work), graph_(work.shaped().graph()), units_(units) {
    for (const NodeId node : graph_.order()) {
      if (work.step().runs[node]) nodes_.push_back(node);
    }
    backwards_.assign(nodes_.rbegin(), nodes_.rend());
    result_ = {0, std::vector<int32_t>(units.size(), kNoLayer), std::vector<bool>(graph_.size()),
               graph_.framework().after_gradients(graph_)};
  }

  UnitLayers run() && {
    number_forward_kernels(graph_.downstream(inputs()));
    if (result_.count == 0) number_forward_kernels(std::vector<bool>(graph_.size(), true));
    place_variables();
    for (const NodeId node : nodes_) {
      if (layer(node) == kNoLayer && result_.is_backward[node]) layer(node) = named_layer(node);
      if (layer(node) == kNoLayer) layer(node) = layer_of_largest_input(node);
    }
    for (const NodeId node : backwards_) {
      if (layer(node) != kNoLayer) continue;
      for (const Use& use : graph_.uses(node))
        layer(node) = std::min(layer(node), layer(use.consumer));
    }
    for (const NodeId node : graph_.order()) {
      if (layer(node) == kNoLayer) layer(node) = layer_of_largest_input(node);
    }
    std::ranges::replace(result_.of_unit, kNoLayer, 0);
    result_.count = std::max(result_.count, 1);
    return std::move(result_);
  }

 private:
  int32_t& layer(NodeId node) { return result_.of_unit[units_.of_shaped[node]]; }

  std::vector<NodeId> inputs() const {
    std::vector<NodeId> found;
    for (const NodeId node : nodes_) {
      const Role role = graph_.role(node);
      if (work_.step().fed[node] || role == Role::input || role == Role::next_element ||
          role == Role::dequeue) {
        found.push_back(node);
      }
    }
    return found;
  }

  void number_forward_kernels(const std::vector<bool>& sees_data) {
    for (const NodeId node : nodes_) {
      if (!sees_data[node] || result_.is_backward[node] || !work_.of(node).is_kernel) continue;
      result_.is_forward[node] = true;
      if (layer(node) == kNoLayer) layer(node) = result_.count++;
      const std::string_view name = graph_.name(node);
      layers_of_scopes_.try_emplace(name.substr(0, name.rfind('/')), layer(node));
    }
  }

  // Each goes with the first forward kernel that it leads to.
  void place_variables() {
    std::vector<int32_t> first(graph_.size(), kNoLayer);
    for (const NodeId node : backwards_) {
      if (result_.is_forward[node]) first[node] = layer(node);
      if (result_.is_forward[node] || result_.is_backward[node]) continue;
      for (const Use& use : graph_.uses(node)) {
        if (use.slot != kControl) first[node] = std::min(first[node], first[use.consumer]);
      }
      if (graph_.is_variable(node)) layer(node) = std::min(layer(node), first[node]);
    }
  }

  // TensorFlow names a gradient "gradients/NODE_grad/...", or "gradient_tape/SCOPE/...".
  int32_t named_layer(NodeId node) {
    if (!work_.of(node).is_kernel) return kNoLayer;
    const std::string_view name = graph_.name(node);
    constexpr std::string_view kTape = "gradient_tape/";
    if (const size_t tape = name.find(kTape); tape != name.npos) {
      std::string scope =
          std::string(name.substr(0, tape)).append(name.substr(tape + kTape.size()));
      for (size_t end = 0; (end = scope.rfind('/')) != scope.npos;) {
        const auto found = layers_of_scopes_.find(scope = scope.substr(0, end));
        if (found != layers_of_scopes_.end()) return found->second;
      }
    }
    const size_t suffix = name.rfind("_grad/");
    std::string_view forward = suffix == name.npos ? "" : name.substr(0, suffix);
    for (size_t slash = 0; (slash = forward.find('/')) != forward.npos;) {
      const NodeId original = graph_.find(forward = forward.substr(slash + 1));
      if (original != kNoNode) return layer(original);
    }
    return kNoLayer;
  }

  int32_t layer_of_largest_input(NodeId node) {
    std::pair<int64_t, int32_t> best = {0, kNoLayer};
    for (const Port& input : graph_.data_inputs(node))
      best = std::min(best, {-work_.bytes(input), layer(input.node)});
    return best.second;
  }

  const StepWork& work_;
  const Graph& graph_;
  const Units& units_;
  std::vector<NodeId> nodes_, backwards_;  // Of the step, in dependency order and against it.
  std::unordered_map<std::string_view, int32_t> layers_of_scopes_;
  UnitLayers result_;
};

}  // namespace

UnitLayers find_layers(const StepWork& work, const Units& units) {
  return LayerFinder(work, units).run();
}

}  // namespace graphplace::optimize
