// A graph does not say which inputs make up one sparse or ragged tensor. Signatures, shapes, names
// and the ops that read them do.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/shapes/input_shapes.h"
#include "base/text.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf {
namespace {

using Role = SparsePart::Role;

// A placeholder, or one output of an iterator.
struct Input {
  Port port;
  DType dtype;
  Shape shape;

  bool has_open_rows() const { return shape.rank() > 0 && shape[0] == kUnknownDim; }
  bool is_vector() const { return shape.rank() == 1 && has_open_rows(); }
  bool is_index_vector() const { return is_vector() && is_integer(dtype); }
  bool is_index_matrix() const {
    return dtype == DType::int64 && shape.rank() == 2 && has_open_rows();
  }
};

class SparseFinder {
 public:
  explicit SparseFinder(const TypedGraph& typed) : typed_(typed), graph_(typed.graph()) {}

  std::map<Port, SparsePart> find() && {
    for (const auto& signature : typed_.model().signatures) add_signature(signature.second);
    // TensorFlow makes the parts one after another.
    std::vector<Input> placeholders;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (graph_.record(node).can_be_fed()) placeholders.push_back(placeholder({node, 0}));
      if (!graph_.op(node).starts_with("IteratorGetNext")) continue;
      std::vector<Input> outputs;
      for (const Shape& shape : graph_.attr(node, "output_shapes").shapes()) {
        const Port port{node, static_cast<int32_t>(outputs.size())};
        if (port.slot < typed_.output_count(node))
          outputs.push_back({port, typed_.type(port).dtype, shape});
      }
      add_neighbours(outputs);
    }
    add_neighbours(placeholders);
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (mentions(graph_.op(node), "Segment")) add_if_bag(node);
    }
    return std::move(parts_);
  }

 private:
  Input placeholder(Port port) const {
    return {port, graph_.attr(port.node, "dtype").type().dtype,
            graph_.attr(port.node, "shape").shape()};
  }

  void add_signature(const Signature& signature) {
    for (const auto& [key, ports] : signature.composite_inputs) add_composite(key, ports);
    if (!info(typed_.model()).takes_ragged) return;
    // TensorFlow 2 flattens a ragged argument into KEY, KEY_1 and so on.
    for (const auto& [key, values] : signature.inputs) {
      std::vector<Port> ports = {values};
      while (true) {
        const auto next = signature.inputs.find(fmt::format("{}_{}", key, ports.size()));
        if (next == signature.inputs.end() || !placeholder(next->second).is_index_vector()) break;
        ports.push_back(next->second);
      }
      const Input first = placeholder(values);
      if (ports.size() > 1 && first.has_open_rows() && !first.is_index_matrix() &&
          !parts_.contains(values))
        add_composite(key, ports);
    }
  }

  void add_composite(const std::string& key, const std::vector<Port>& ports) {
    const auto is_matrix = [&](const Port& port) { return placeholder(port).is_index_matrix(); };
    const bool is_sparse = ports.size() == 3 && std::ranges::any_of(ports, is_matrix);
    // Signatures list a sparse tensor's parts in more than one order.
    const size_t sizes = is_sparse && placeholder(ports[0]).shape.is_known() ? 0 : 2;
    const auto role = [&](size_t i) {
      if (!is_sparse) return i == 0 ? Role::values : i == 1 ? Role::row_splits : Role::inner_splits;
      return is_matrix(ports[i]) ? Role::indices : i == sizes ? Role::dense_shape : Role::values;
    };
    for (size_t i = 0; i < ports.size(); ++i) parts_[ports[i]] = {role(i), key};
  }

  // Whether a node that `accepts` takes the tensor, or a part of it, as the named argument.
  template <class Accept>
  bool reaches(Port tensor, Accept accepts) const {
    constexpr size_t kMostVisits = 200;
    std::set<NodeId> seen;
    for (std::vector<Port> pending = {tensor}; !pending.empty() && seen.size() < kMostVisits;) {
      const Port source = pending.back();
      pending.pop_back();
      for (const Use& use : graph_.uses(source.node)) {
        if (use.slot == kControl || (source.node == tensor.node && use.slot != tensor.slot))
          continue;
        const std::string_view argument = typed_.input_name(use.consumer, use.input);
        if (!argument.empty() && accepts(use.consumer, argument)) return true;
        if (use.input == 0 &&
            is_one_of(graph_.op(use.consumer),
                      "Cast EnsureShape Enter GatherV2 Identity StridedSlice Switch") &&
            seen.insert(use.consumer).second) {
          pending.push_back({use.consumer, 0});
        }
      }
    }
    return false;
  }

  bool is_read_as_indices(const Input& input) const {
    return reaches(input.port, [&](NodeId reader, std::string_view arg) {
      const std::string_view op = graph_.op(reader);
      if (mentions(op, "Segment")) return arg == "segment_ids";
      return mentions(op, "Sparse") && !is_optimizer_op(op) && arg.ends_with("indices");
    });
  }

  // An embedding bag: one input has ids to look up, and another the example of each.
  void add_if_bag(NodeId node) {
    const auto inputs = graph_.data_inputs(node);
    const bool looks_up = graph_.op(node).starts_with("SparseSegment");
    if (inputs.size() < (looks_up ? 3 : 2)) return;
    const NodeId lookup = looks_up ? node : graph_.behind_identities(inputs[0]).node;
    const auto operands = graph_.data_inputs(lookup);
    if (operands.size() < 2 || (!looks_up && !mentions(graph_.op(lookup), "Gather"))) return;
    const Port ids = graph_.behind_identities(operands[1]),
               examples = graph_.behind_identities(inputs[looks_up ? 2 : 1]);
    const auto is_fed = [&](Port port) {
      return graph_.record(port.node).can_be_fed() && placeholder(port).is_index_vector() &&
             !parts_.contains(port);
    };
    if (ids == examples || !is_fed(ids) || !is_fed(examples)) return;
    const std::string name = whole_name(ids, ids);
    parts_[ids] = {Role::values, name};
    parts_[examples] = {Role::value_rows, name};
  }

  bool is_read_as_row_lengths(const Input& input) const {
    return reaches(input.port, [&](NodeId reader, std::string_view) {
      return graph_.op(reader) == "Cumsum" && mentions(graph_.name(reader), "RaggedFromRowLengths");
    });
  }

  bool is_read_as_row_splits(const Input& input) const {
    if (mentions(graph_.name(input.port.node), "row_splits")) return true;
    const auto is_cut_from_it = [&](const Port& operand) {
      const auto inputs = graph_.data_inputs(operand.node);
      return graph_.op(operand.node) == "StridedSlice" && !inputs.empty() &&
             graph_.behind_identities(inputs[0]) == input.port;
    };
    return reaches(input.port, [&](NodeId reader, std::string_view arg) {
      // Row lengths are splits[1:] - splits[:-1].
      const auto operands = graph_.data_inputs(reader);
      if (graph_.op(reader) == "Sub") return std::ranges::all_of(operands, is_cut_from_it);
      return arg.ends_with("splits") || arg == "row_partition_tensors";
    });
  }

  // "ids" of "ids/values", or the key of the first part in a signature.
  std::string whole_name(Port first, Port values) const {
    for (const auto& signature : typed_.model().signatures) {
      for (const auto& [key, port] : signature.second.inputs) {
        if (port == std::min(first, values)) return key;
      }
    }
    const std::string name = flag_name(graph_, values);
    const bool has_suffix = name.ends_with("/values") || name.ends_with("/flat_values");
    return name.substr(0, has_suffix ? name.rfind('/') : name.size());
  }

  void add_neighbours(const std::vector<Input>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto at = [&](int offset) {
        const size_t index = i + offset;
        return index < inputs.size() && !parts_.contains(inputs[index].port) ? &inputs[index]
                                                                             : nullptr;
      };
      if (at(0) == nullptr) continue;
      if (inputs[i].is_index_matrix()) add_if_sparse(inputs[i], {at(-2), at(-1), at(1), at(2)});
      if (!inputs[i].is_index_vector()) continue;
      const bool has_lengths = is_read_as_row_lengths(inputs[i]);
      if (!has_lengths && !is_read_as_row_splits(inputs[i])) continue;
      const Input* values = at(-1) != nullptr && at(-1)->has_open_rows() ? at(-1) : at(1);
      if (values == nullptr || !values->has_open_rows()) continue;
      const std::string name = whole_name(inputs[i].port, values->port);
      parts_[values->port] = {Role::values, name};
      if (!has_lengths) parts_[inputs[i].port] = {Role::row_splits, name};
    }
  }

  // `around` has the two inputs before the indices and the two after.
  void add_if_sparse(const Input& indices, const std::array<const Input*, 4>& around) {
    // A function's arguments are indices, values, shape. sparse_placeholder makes the values just
    // before the indices, and the shape before or after both.
    constexpr std::pair<size_t, size_t> kOrders[] = {{2, 3}, {1, 0}, {1, 2}};
    const bool is_named = graph_.name(indices.port.node).ends_with("/indices");
    for (const bool needs_sizes : {true, false}) {
      for (const auto& [values_at, sizes_at] : kOrders) {
        const Input *values = around[values_at], *sizes = around[sizes_at];
        const bool has_sizes = sizes != nullptr && sizes->dtype == DType::int64 &&
                               sizes->shape == Shape{indices.shape[1]};
        if (values == nullptr || !values->is_vector() || (needs_sizes && !has_sizes)) continue;
        if (is_named && !graph_.name(values->port.node).ends_with("/values")) continue;
        // A vector with no batch and a size for each column is proof enough.
        if (!is_named && !(has_sizes && sizes->shape.is_known()) && !is_read_as_indices(indices))
          continue;
        const std::string name = whole_name(indices.port, values->port);
        parts_[indices.port] = {Role::indices, name};
        parts_[values->port] = {Role::values, name};
        if (has_sizes) parts_[sizes->port] = {Role::dense_shape, name};
        return;
      }
    }
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  std::map<Port, SparsePart> parts_;
};

}  // namespace

std::map<Port, SparsePart> find_sparse_parts(const TypedGraph& typed) {
  return SparseFinder(typed).find();
}

}  // namespace graphplace::tf
