// Holds each node against its op.
#include "tensorflow/catalog/catalog_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/quantities.h"
#include "base/text.h"

namespace graphplace::tf {
namespace {

// As hand-written JSON has it.
std::string example_value(const AttrDef& attr) {
  if (!attr.words.empty()) return fmt::format("\"{}\"", attr.words[0]);
  static const std::map<std::string_view, std::string_view> kExamples = {
      {"type", "\"float32\""},
      {"list(type)", "[\"float32\"]"},
      {"int", "1"},
      {"list(int)", "[1, 1, 1, 1]"},
      {"float", "0.5"},
      {"list(float)", "[0.5]"},
      {"bool", "false"},
      {"shape", "[8, 784]"},
      {"tensor", "[1.0, 2.0]"},
      {"list(shape)", "[[8, 784]]"}};
  const auto found = kExamples.find(attr.type);
  if (found != kExamples.end()) return std::string(found->second);
  return attr.type.starts_with("list") ? "[\"name\"]" : "\"name\"";
}

std::string type_name(TensorType type) {
  return dtype_name(type.dtype) + (type.is_ref ? "_ref" : "");
}

bool is_node_name(std::string_view name) {
  static constexpr auto kIsForbidden = [] {
    std::array<bool, 256> table{};
    for (int c = 0; c < 256; ++c) {
      table[c] = !((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= '9') ||
                   c == '_' || c == '>');
    }
    return table;
  }();
  // A first underscore marks the nodes that TensorFlow itself makes.
  bool is_refused = name[0] == '-' || name[0] == '/' || name[0] == '>';
  for (const char c : name) is_refused |= kIsForbidden[static_cast<uint8_t>(c)];
  return !is_refused;
}

class NodeChecker {
 public:
  explicit NodeChecker(const CatalogGraph& typed)
      : typed_(typed), graph_(typed.graph()), attrs_to_check_(graph_.ops().size()) {}

  Diagnostics run() && {
    for (const NodeId node : graph_.order()) {
      constexpr NodeId kAhead = 8;
      __builtin_prefetch(graph_.name(std::min(node + kAhead, graph_.size() - 1)).data());
      check_spelling(node);
      check_outputs_named(node);
      if (typed_.definition(node) == nullptr) continue;
      check_attrs(node);
      if (is_counted(node)) check_input_count(node);
      if (!typed_.lacks_deciding_attr(node)) check_input_types(node);
      if (graph_.op(node) == "Const") check_value(node);
    }
    return std::move(result_);
  }

 private:
  // `word` is asked only for the first node with this fault.
  template <class Word>
  void add(std::vector<Diagnostic>& list, NodeId node, const std::string& fault, Word word) {
    const auto [entry, is_new] = index_.try_emplace({graph_.op(node), fault}, list.size());
    if (is_new) list.push_back(word());
    std::vector<std::string>& nodes = list[entry->second].nodes;
    if (nodes.empty() || nodes.back() != graph_.name(node)) nodes.emplace_back(graph_.name(node));
    if (&list == &result_.errors) first_error_.try_emplace(node, entry->second);
  }

  // TensorFlow's importer refuses both, but neither changes where anything would run.
  void check_spelling(NodeId node) {
    if (!graph_.origin(node).is_inlined() && !is_node_name(graph_.name(node))) {
      add(result_.warnings, node, "name", [&] {
        return Diagnostic{
            .code = "invalid_name",
            .message =
                fmt::format("TensorFlow will not import a node named '{}'", graph_.name(node)),
            .fix = "start it with a letter, digit or dot, then use only those and _ - / >"};
      });
    }
    if (graph_.has_control_input_first(node)) {
      add(result_.warnings, node, "order", [&] {
        return Diagnostic{
            .code = "control_input_first",
            .message = fmt::format(
                "TensorFlow will not import '{}': a '^' input comes before a data input",
                graph_.name(node)),
            .fix = "move its '^' inputs to the end"};
      });
    }
  }

  // Whether the attributes say how many inputs it takes.
  bool is_counted(NodeId node) const {
    const std::vector<ArgDef>& args = typed_.definition(node)->inputs;
    return !typed_.lacks_deciding_attr(node) || std::ranges::all_of(args, [&](const ArgDef& arg) {
      const std::string sized_by = arg.count_attr + arg.type_list_attr;
      return sized_by.empty() || typed_.attr(node, sized_by);
    });
  }

  // In JSON, an input would have given the node this type but for an error, which then counts it.
  bool follows_from_an_error(NodeId node, const AttrDef& attr) {
    const std::vector<ArgDef>& args = typed_.definition(node)->inputs;
    const auto is_typed_by_it = [&](const ArgDef& arg) {
      return arg.type_attr == attr.name || arg.type_list_attr == attr.name;
    };
    if (!info(typed_.model()).implies_types || std::ranges::none_of(args, is_typed_by_it))
      return false;
    for (const Port& input : graph_.data_inputs(node)) {
      const bool is_untyped = typed_.lacks_deciding_attr(input.node);
      if (!is_untyped &&
          static_cast<size_t>(input.slot) < typed_.declared_outputs(input.node).size())
        continue;
      const auto cause = first_error_.find(is_untyped ? input.node : node);
      if (cause == first_error_.end()) continue;
      const size_t error = cause->second;
      if (first_error_.try_emplace(node, error).second)
        result_.errors[error].nodes.emplace_back(graph_.name(node));
      return true;
    }
    return false;
  }

  void check_value(NodeId node) {
    const DType stated = typed_.type({node, 0}).dtype,
                held = graph_.attr(node, "value").tensor().dtype();
    if (stated == held || stated == DType::unknown || held == DType::unknown) return;
    add(result_.errors, node, "holds " + dtype_name(held), [&] {
      return Diagnostic{
          .code = "wrong_dtype",
          .message = fmt::format("'{}' has the dtype {}, but its value is {}", graph_.name(node),
                                 dtype_name(stated), dtype_name(held)),
          .fix = "make the two agree"};
    });
  }

  const std::vector<const AttrDef*>& attrs_to_check(NodeId node) {
    const bool is_typed = !typed_.lacks_deciding_attr(node);
    auto& attrs = attrs_to_check_[graph_.op_id(node)][is_typed ? 1 : 0];
    if (attrs) return *attrs;
    attrs.emplace();
    for (const AttrDef& attr : typed_.definition(node)->attrs) {
      // Typing has looked the deciding ones up already.
      if (!attr.default_value && !(is_typed && typed_.is_deciding_attr(node, attr.name)))
        attrs->push_back(&attr);
    }
    return *attrs;
  }

  void check_attrs(NodeId node) {
    for (const AttrDef* required : attrs_to_check(node)) {
      const AttrDef& attr = *required;
      if (graph_.attr(node, attr.name) || follows_from_an_error(node, attr)) continue;
      add(result_.errors, node, "lacks " + attr.name, [&] {
        return Diagnostic{
            .code = "missing_attribute",
            .message = fmt::format("'{}' lacks the attribute '{}', which {} needs",
                                   graph_.name(node), attr.name, graph_.op(node)),
            .fix = fmt::format(
                "add it, with the type {}; in JSON, \"{}\": {}{}", attr.type, attr.name,
                example_value(attr),
                attr.words.size() > 1 ? " (one of " + listed(attr.words, 6) + ")" : "")};
      });
    }
  }

  void check_input_count(NodeId node) {
    const auto wanted = static_cast<int64_t>(typed_.declared_inputs(node).size());
    const auto given = static_cast<int64_t>(graph_.data_inputs(node).size());
    if (given == wanted) return;
    add(result_.warnings, node, fmt::format("takes {} {}", wanted, given), [&] {
      std::vector<std::string> names;
      std::string counted_by;
      for (const ArgDef& arg : typed_.definition(node)->inputs) {
        names.push_back(arg.name);
        if (counted_by.empty()) counted_by = arg.count_attr + arg.type_list_attr;
      }
      return Diagnostic{
          .code = "wrong_input_count",
          .message = fmt::format("'{}' has {}, but this {} takes {}{}; TensorFlow will not run it",
                                 graph_.name(node), counted(given, "input"), graph_.op(node),
                                 wanted, names.empty() ? "" : " (" + listed(names, 12) + ")"),
          .fix = fmt::format("{} {}{}", given < wanted ? "add" : "remove",
                             counted(std::abs(given - wanted), "input"),
                             !counted_by.empty() ? fmt::format(", or correct '{}'", counted_by)
                             : given > wanted    ? ", or write '^NAME' to only run after a node"
                                                 : "")};
    });
  }

  void check_input_types(NodeId node) {
    const auto inputs = graph_.data_inputs(node);
    const auto declared = typed_.declared_inputs(node);
    for (size_t i = 0; i < std::min(inputs.size(), declared.size()); ++i) {
      const TensorType given = typed_.type(inputs[i]), wanted = declared[i];
      if (given.dtype == DType::unknown || wanted.dtype == DType::unknown) continue;
      if (given.dtype == wanted.dtype && (given.is_ref || !wanted.is_ref)) continue;
      // The readers of an unknown op's output gave it its type, so a reference may be missing.
      if (typed_.definition(inputs[i].node) == nullptr) continue;
      add(result_.errors, node, type_name(given) + " for " + type_name(wanted),
          [&] { return wrong_dtype(node, i); });
    }
  }

  Diagnostic wrong_dtype(NodeId node, size_t index) const {
    const Port source = graph_.data_inputs(node)[index];
    const TensorType given = typed_.type(source), wanted = typed_.declared_inputs(node)[index];
    const ArgDef& arg = typed_.input_arg(node, index);
    const std::string attr = arg.type_attr + arg.type_list_attr;
    const std::string cast = fmt::format("pass '{}' through a Cast to {}", graph_.name(source.node),
                                         dtype_name(wanted.dtype));
    return {.code = "wrong_dtype",
            .message = fmt::format("'{}' gets {} from '{}:{}', but its input {} ({}) takes {}",
                                   graph_.name(node), type_name(given), graph_.name(source.node),
                                   source.slot, index, arg.name, type_name(wanted)),
            .fix = wanted.is_ref && !given.is_ref
                       ? "give it the variable itself, not a value read from it"
                   : wanted.dtype == DType::resource ? "give it a handle, such as a VarHandleOp"
                   : given.dtype == DType::resource ? "read the variable first, with ReadVariableOp"
                   : attr.empty()                   ? cast
                                  : fmt::format("{}, or make '{}' and all that it types {}", cast,
                                                attr, dtype_name(given.dtype))};
  }

  void check_outputs_named(NodeId node) {
    for (const Port& input : graph_.data_inputs(node)) {
      const auto outputs = static_cast<int64_t>(typed_.declared_outputs(input.node).size());
      if (input.slot < outputs || typed_.definition(input.node) == nullptr ||
          typed_.lacks_deciding_attr(input.node)) {
        continue;
      }
      const std::string_view source = graph_.name(input.node);
      add(result_.errors, node, fmt::format("reads {}:{}", source, input.slot), [&] {
        return Diagnostic{
            .code = "wrong_output_index",
            .message =
                fmt::format("'{}' has the input '{}:{}', but that {} has {}", graph_.name(node),
                            source, input.slot, graph_.op(input.node), counted(outputs, "output")),
            .fix = outputs == 0 ? fmt::format("write '^{}' to run after it", source)
                   : outputs == 1
                       ? fmt::format("write '{}'; outputs are numbered from 0", source)
                       : fmt::format("write one of '{0}:0' to '{0}:{1}'", source, outputs - 1)};
      });
    }
  }

  const CatalogGraph& typed_;
  const Graph& graph_;
  std::vector<std::array<std::optional<std::vector<const AttrDef*>>, 2>> attrs_to_check_;  // By op.
  std::map<std::pair<std::string_view, std::string>, size_t> index_;
  std::map<NodeId, size_t> first_error_;
  Diagnostics result_;
};

}  // namespace

Diagnostics check_nodes(const CatalogGraph& typed) { return NodeChecker(typed).run(); }

}  // namespace graphplace::tf
