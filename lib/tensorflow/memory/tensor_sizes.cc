#include "tensorflow/memory/residents.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::tf {
namespace {

constexpr int64_t kLongestPath = 4096, kLongestNumber = 64, kLongestHistogram = 32 << 10;

int64_t longest_in(const TensorValue& value) {
  size_t longest = 0;
  for (const std::string_view text : value.strings()) longest = std::max(longest, text.size());
  return value.strings().empty() ? value.bytes().value_or(0) : static_cast<int64_t>(longest);
}

std::optional<int64_t> share_of(std::optional<int64_t> total, const Shape& shape) {
  if (!total) return std::nullopt;
  return saturating_sum(*total / std::max<int64_t>(shape.elements().value_or(1), 1), 1);
}

// A table's values are no output of it, so their text is noted under the slot that has no tensor.
Port values_of_table(NodeId table) { return {table, kControl}; }

// The longest value of each hash table that a constant fills.
std::map<Port, int64_t> text_in_tables(const ShapedGraph& shaped) {
  const Graph& graph = shaped.graph();
  std::map<Port, int64_t> text;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const auto inputs = graph.data_inputs(node);
    const NodeId table = inputs.size() == 3 ? shaped.facts(inputs[0]).handle_of : kNoNode;
    if (table == kNoNode || !graph.op(table).starts_with("HashTable") ||
        graph.op(node).starts_with("LookupTableFind")) {
      continue;
    }
    const NodeId values = graph.behind_identities(inputs[2]).node;
    if (graph.role(values) == Role::constant && shaped.typed.type(inputs[2]).dtype == DType::string)
      text.try_emplace(values_of_table(table), longest_in(graph.attr(values, "value").tensor()));
  }
  return text;
}

class TensorSizer {
 public:
  TensorSizer(const ShapedGraph& shaped, TensorSizes& sizes)
      : shaped_(shaped), graph_(shaped.graph()), sizes_(sizes), text_(text_in_tables(shaped)) {}

  void run() {
    bool restores_unknown = false;
    for (const NodeId node : graph_.order()) {
      for (int32_t slot = 0; slot < shaped_.typed.output_count(node); ++slot) {
        const Size size = find({node, slot});
        sizes_.set({node, slot}, size);
        restores_unknown |= !size.most && graph_.op(node) == "RestoreV2";
      }
    }
    if (restores_unknown) size_restored_tensors();
  }

 private:
  Size of(Port tensor) const { return sizes_.of(tensor); }

  Size find(Port tensor) {
    const DType dtype = shaped_.typed.type(tensor).dtype;
    const NodeId owner = shaped_.facts(tensor).handle_of;
    const bool is_variable = owner != kNoNode && graph_.is_variable(owner);
    if (dtype == DType::resource || (owner != kNoNode && dtype == DType::string && !is_variable))
      return {};
    // For such a node, --size is what it holds as it runs.
    const bool is_scratch =
        shaped_.typed.is_opaque(tensor.node) && shaped_.shape(tensor).bytes(dtype);
    if (const auto given = sizes_.given(tensor); given && !is_scratch) {
      text_[tensor] = share_of(given, shaped_.bound(tensor)).value_or(0);
      return Size::exactly(given);
    }
    if (const auto bytes = shaped_.shape(tensor).bytes(dtype)) return Size::exactly(bytes);
    const std::string_view op = graph_.op(tensor.node);
    const auto inputs = graph_.data_inputs(tensor.node);
    if (op.starts_with("LookupTableExport") || op == "ReadVariableOp") {
      if (const auto whole =
              inputs.empty() ? std::nullopt : sizes_.given(shaped_.facts(inputs[0]).handle_of)) {
        text_[tensor] = *whole;
        return Size::at_most(whole);
      }
      if (dtype == DType::string || op != "ReadVariableOp") return Size::unknown();
    }
    if (dtype == DType::variant) return of_variant(tensor);
    if (dtype != DType::string && !element_bytes(dtype)) sizes_.set_needs_size(tensor);
    const Size size = dtype == DType::string ? of_text(tensor)
                                             : Size::at_most(shaped_.bound(tensor).bytes(dtype));
    // What only hands a tensor on needs no shape.
    return !size.most && inputs.size() == 1 && op == "Identity" ? of(inputs[0]) : size;
  }

  Size of_text(Port tensor) {
    const auto longest = longest_text(tensor);
    if (longest) text_[tensor] = *longest;
    if (const auto bytes = shaped_.bytes(tensor)) return Size::exactly(bytes);
    const auto each =
        longest ? std::optional(saturating_sum(*longest, kStringBytes)) : std::nullopt;
    if (shaped_.bound(tensor).elements() == 0) return {};
    return {checked_product(shaped_.shape(tensor).elements(), kStringBytes).value_or(0),
            checked_product(shaped_.bound(tensor).elements(), each)};
  }

  std::optional<int64_t> text_of(Port tensor) const {
    const auto found = text_.find(tensor);
    return found == text_.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<int64_t> longest_text(Port tensor) {
    const NodeId node = tensor.node;
    const std::string_view op = graph_.op(node);
    if (node == shaped_.typed.model().checkpoint_path || op.ends_with("ToStringHandle"))
      return kLongestPath;
    if (op == "Const") return longest_in(graph_.attr(node, "value").tensor());
    if (op == "HistogramSummary") return kLongestHistogram;
    if (op == "AsString") {
      const auto digits = [&](const char* name) {
        return graph_.attr(node, name).integer().value_or(0);
      };
      return saturating_sum(kLongestNumber,
                            std::max({digits("width"), digits("precision"), int64_t{0}}));
    }

    Size sum, all;
    std::optional<int64_t> longest = 0;
    for (const Port& input : graph_.data_inputs(node)) {
      all += of(input);
      if (shaped_.typed.type(input).dtype != DType::string || graph_.is_back_edge(input.node, node))
        continue;
      const auto own = text_of(input);
      sum += Size::at_most(own);
      longest = own && longest ? std::max(own, longest) : std::nullopt;
    }
    const Text text = graph_.record(node).text;
    if (text == Text::moved && shaped_.shapes.loops.flow(node) != Flow::head &&
        !shaped_.typed.model().is_fed_by_signature(node))
      return longest;
    if (text == Text::joined) return (sum + Size::exactly(kLongestNumber)).most;
    if (op == "StaticRegexReplace") {
      // At worst, there is a match before each character and after the last.
      const auto rewrite = static_cast<int64_t>(graph_.attr(node, "rewrite").string().size());
      return (Size::at_most(longest) * (rewrite + 1) + Size::exactly(rewrite)).most;
    }
    if (op == "StringNGrams") {
      Size word = Size::at_most(longest);
      for (const char* name : {"separator", "left_pad", "right_pad"})
        word += Size::exactly(graph_.attr(node, name).string().size());
      int64_t widest = 0;
      for (const int64_t width : graph_.attr(node, "ngram_widths").integers())
        widest = std::max(widest, width);
      return (word * widest).most;
    }
    if (text == Text::shared) return share_of(all.most, shaped_.bound(tensor));
    if (text == Text::encoded)
      return share_of((all * 2 + Size::exactly(kLongestPath)).most, shaped_.bound(tensor));
    if (op.starts_with("LookupTableFind") && graph_.data_inputs(node).size() == 3) {
      const auto inputs = graph_.data_inputs(node);
      const auto listed = text_of(values_of_table(shaped_.facts(inputs[0]).handle_of));
      if (listed && text_of(inputs[2])) return std::max(listed, text_of(inputs[2]));
    }
    if (op != "RestoreV2") sizes_.set_needs_size(tensor);
    return std::nullopt;
  }

  Size of_variant(Port tensor) {
    const NodeId node = tensor.node;
    const std::string_view op = graph_.op(node);
    if (shaped_.facts(tensor).contents || shaped_.typed.is_dataset(node) || op == "MutexLock")
      return {};
    // It is as large as what it wraps, or as what comes out of it.
    Size wrapped;
    if (op.starts_with("Serialize") || is_one_of(op, "Identity RaggedTensorToVariant")) {
      for (const Port& input : graph_.data_inputs(node)) wrapped += of(input);
      return Size::at_most(wrapped.most);
    }
    for (const Use& use : graph_.uses(node)) {
      const std::string_view reader = graph_.op(use.consumer);
      if (use.slot != tensor.slot ||
          !is_one_of(reader, "DeserializeSparse OptionalGetValue RaggedTensorFromVariant")) {
        continue;
      }
      for (int32_t slot = 0; slot < shaped_.typed.output_count(use.consumer); ++slot) {
        const Port part{use.consumer, slot};
        const auto stated = sizes_.given(part);
        wrapped += Size::at_most(
            stated ? stated : shaped_.bound(part).bytes(shaped_.typed.type(part).dtype));
      }
      return wrapped;
    }
    sizes_.set_needs_size(tensor);
    return Size::unknown();
  }

  // A restored tensor is as large as the one that the graph saves under its key.
  void size_restored_tensors() {
    const auto keys_of = [&](NodeId node) {
      const auto inputs = graph_.data_inputs(node);
      return inputs.size() < 3 ? std::vector<std::string_view>()
                               : graph_.attr(inputs[1].node, "value").tensor().strings();
    };
    std::map<std::string_view, Size> saved;
    for (const std::string_view op : {"SaveV2", "RestoreV2"}) {
      for (NodeId node = 0; node < graph_.size(); ++node) {
        if (graph_.op(node) != op) continue;
        const std::vector<std::string_view> keys = keys_of(node);
        const auto inputs = graph_.data_inputs(node);
        for (int32_t i = 0; i < static_cast<int32_t>(keys.size()); ++i) {
          if (op == "SaveV2" && 3 + static_cast<size_t>(i) < inputs.size())
            saved[keys[i]] += of(inputs[3 + i]);
          if (i >= shaped_.typed.output_count(node) || of({node, i}).most) continue;
          if (saved.contains(keys[i])) {
            sizes_.set({node, i}, Size::at_most(saved[keys[i]].most));
          } else {
            sizes_.set_needs_size({node, i});
          }
        }
      }
    }
  }

  ShapedGraph shaped_;
  const Graph& graph_;
  TensorSizes& sizes_;
  std::map<Port, int64_t> text_;  // How long each string of a tensor is, at most.
};

}  // namespace

void size_tensors(const ShapedGraph& shaped, TensorSizes& sizes) {
  TensorSizer(shaped, sizes).run();
}

}  // namespace graphplace::tf
