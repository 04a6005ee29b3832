// A graph does not say which placeholders make up one sparse or ragged tensor. Signatures, names
// and the ops that read them do.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "shapes/input_shapes.h"

namespace graphplace {
namespace {

using Role = SparsePart::Role;

class SparseFinder {
 public:
  explicit SparseFinder(const TypedGraph& typed) : typed_(typed), graph_(typed.graph()) {}

  std::map<NodeId, SparsePart> find() && {
    for (const auto& signature : typed_.model().signatures) {
      for (const auto& [key, parts] : signature.second.composite_inputs) add_composite(key, parts);
    }
    std::vector<bool> is_placeholder;
    for (const std::string_view op : graph_.ops().names())
      is_placeholder.push_back(op.starts_with("Placeholder"));
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (is_placeholder[graph_.op_id(node)]) placeholders_.push_back(node);
    }
    for (size_t i = 0; i < placeholders_.size(); ++i) {
      if (!parts_.contains(placeholders_[i])) add_if_sparse(i);
    }
    return std::move(parts_);
  }

 private:
  Shape declared(NodeId node) const { return graph_.attr(node, "shape").shape(); }
  DType dtype(NodeId node) const { return graph_.attr(node, "dtype").type().dtype; }
  bool has_open_rows(NodeId node) const {
    return declared(node).rank() == 0 || declared(node)[0] == kUnknownDim;
  }

  void add_composite(const std::string& key, const std::vector<Port>& ports) {
    const auto is_matrix = [&](const Port& port) {
      return dtype(port.node) == DType::int64 && declared(port.node).rank() == 2;
    };
    const bool is_sparse = ports.size() == 3 && std::any_of(ports.begin(), ports.end(), is_matrix);
    // Signatures list a sparse tensor's parts in more than one order.
    const size_t sizes = is_sparse && !has_open_rows(ports[0].node) ? 0 : 2;
    const auto role = [&](size_t i) {
      if (!is_sparse) return i == 0 ? Role::values : Role::row_splits;
      return is_matrix(ports[i]) ? Role::indices : i == sizes ? Role::dense_shape : Role::values;
    };
    for (size_t i = 0; i < ports.size(); ++i) parts_[ports[i].node] = {role(i), key};
  }

  // Whether an op that `is_reader` accepts takes the placeholder, or a part of it.
  template <class Accept>
  bool reaches(NodeId placeholder, Accept is_reader) const {
    constexpr size_t kMostVisits = 200;
    std::set<NodeId> seen;
    for (std::vector<NodeId> pending = {placeholder};
         !pending.empty() && seen.size() < kMostVisits;) {
      const NodeId node = pending.back();
      pending.pop_back();
      for (const Use& use : graph_.uses(node)) {
        if (use.slot == kControl) continue;
        const std::string_view op = graph_.op(use.consumer);
        if (static_cast<size_t>(use.input) < typed_.declared_inputs(use.consumer).size() &&
            is_reader(op, typed_.input_arg(use.consumer, use.input).name)) {
          return true;
        }
        if (use.input == 0 &&
            is_one_of(op, "Cast EnsureShape Enter GatherV2 Identity StridedSlice Switch") &&
            seen.insert(use.consumer).second) {
          pending.push_back(use.consumer);
        }
      }
    }
    return false;
  }

  bool holds_indices(NodeId node) const {
    const Shape shape = declared(node);
    if (dtype(node) != DType::int64 || (shape.rank() != 2 && shape.rank() != 0)) return false;
    return reaches(node, [](std::string_view op, std::string_view arg) {
      if (op.starts_with("SparseSegment") || op.starts_with("Segment")) return arg == "segment_ids";
      return op.find("Sparse") != std::string_view::npos && !is_optimizer_op(op) &&
             arg.ends_with("indices");
    });
  }

  bool holds_row_splits(NodeId node) const {
    if (declared(node).rank() != 1 || !is_one_of(dtype_name(dtype(node)), "int32 int64"))
      return false;
    if (graph_.name(node).find("row_splits") != std::string_view::npos) return true;
    // Row lengths are splits[1:] - splits[:-1].
    std::set<std::string> operands;
    const bool is_read = reaches(node, [&](std::string_view op, std::string_view arg) {
      if (op == "Sub") operands.emplace(arg);
      return arg.ends_with("splits") || arg == "row_partition_tensors";
    });
    return is_read || operands.size() == 2;
  }

  // The name that two parts share: "ids" of "ids/indices" and "ids/values", or of "ids_1".
  std::string whole_name(NodeId part, NodeId values) const {
    for (const auto& signature : typed_.model().signatures) {
      for (const auto& [key, port] : signature.second.inputs) {
        if (port.node == std::min(part, values)) return key;
      }
    }
    const std::string_view name = graph_.name(values);
    const bool has_suffix = name.ends_with("/values") || name.ends_with("/flat_values");
    return std::string(has_suffix ? name.substr(0, name.rfind('/')) : name);
  }

  // TensorFlow makes the parts one after another.
  template <class Accept>
  NodeId neighbour(size_t index, std::initializer_list<int> offsets, Accept fits) const {
    for (const int offset : offsets) {
      const size_t at = index + offset;
      if (at < placeholders_.size() && !parts_.contains(placeholders_[at]) &&
          fits(placeholders_[at])) {
        return placeholders_[at];
      }
    }
    return kNoNode;
  }

  NodeId sibling(NodeId node, std::string_view suffix) const {
    const std::string_view name = graph_.name(node);
    if (!name.ends_with("indices")) return kNoNode;
    const NodeId found =
        graph_.find(std::string(name.substr(0, name.rfind("indices"))).append(suffix));
    return found != kNoNode && graph_.op(found).starts_with("Placeholder") ? found : kNoNode;
  }

  void add_if_sparse(size_t index) {
    const NodeId node = placeholders_[index];
    if (!has_open_rows(node)) return;
    const auto has_rows = [&](NodeId other) {
      return declared(other).has_rank() && has_open_rows(other);
    };
    if (holds_row_splits(node)) {
      const NodeId values = neighbour(index, {-1, 1}, has_rows);
      if (values != kNoNode) add(node, Role::row_splits, values);
      return;
    }
    NodeId values = sibling(node, "values");
    if (values == kNoNode && !holds_indices(node)) return;
    // A function's arguments are indices, values, shape; sparse_placeholder makes values first.
    const bool indices_lead = !graph_.name(node).starts_with("Placeholder");
    const auto is_vector = [&](NodeId other) {
      return declared(other).rank() == 1 && has_open_rows(other);
    };
    if (values == kNoNode) {
      values = indices_lead ? neighbour(index, {1, -1}, is_vector)
                            : neighbour(index, {-1, 1}, is_vector);
    }
    add(node, Role::indices, values == kNoNode ? node : values);
    NodeId shape = sibling(node, "shape");
    const auto holds_sizes = [&](NodeId other) {
      return dtype(other) == DType::int64 && declared(other).rank() == 1;
    };
    if (shape == kNoNode) {
      shape = values > node ? neighbour(index, {2}, holds_sizes)
                            : neighbour(index, {-2, 1}, holds_sizes);
    }
    if (shape != kNoNode) parts_[shape] = {Role::dense_shape, parts_[node].name};
  }

  void add(NodeId node, Role role, NodeId values) {
    const std::string name = whole_name(node, values);
    parts_[values] = {Role::values, name};
    parts_[node] = {role, name};
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  std::vector<NodeId> placeholders_;
  std::map<NodeId, SparsePart> parts_;
};

}  // namespace

std::map<NodeId, SparsePart> find_sparse_parts(const TypedGraph& typed) {
  return SparseFinder(typed).find();
}

}  // namespace graphplace
