#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <unordered_map>

#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/catalog/op_def.h"
#include "tensorflow/functions/function_body.h"
#include "tensorflow/functions/lower.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf {
namespace {

// The functions that still run as they are: those of datasets, XLA and calls that stay whole.
std::vector<bool> run_whole(const Model& model) {
  const FunctionLibrary& library = model.functions;
  std::vector<bool> reached(library.size());
  std::vector<FunctionId> pending;
  const auto reach = [&](std::string_view name) {
    const FunctionId function = library.find(name);
    if (function == kNoFunction || reached[function]) return;
    reached[function] = true;
    pending.push_back(function);
  };
  const auto visit = [&](std::string_view op, std::string_view attrs) {
    reach(op);
    for_each_attr(attrs, [&](std::string_view, Attr value) {
      std::ranges::for_each(value.functions(), reach);
    });
  };
  for (NodeId node = 0; node < model.graph.size(); ++node)
    visit(model.graph.op(node), model.graph.attrs(node));
  while (!pending.empty()) {
    const FunctionId function = pending.back();
    pending.pop_back();
    for (const auto node : function_nodes(library.definition(function)))
      visit(wire::bytes_field(node, node_field::kOp), node);
  }
  return reached;
}

// The attribute, naming another function at one place.
std::string renamed(Attr attr, int32_t position, std::string_view name) {
  return functions::with_references(attr, [&](std::string_view reference) {
    if (position-- != 0) return std::string(reference);
    std::string changed = wire::encode_bytes(attr_field::kFunctionName, name);
    for (const wire::Field& field : wire::Fields(reference)) {
      if (!field.is_bytes(attr_field::kFunctionName)) changed += field.raw;
    }
    return changed;
  });
}

class BodyWriter {
 public:
  BodyWriter(const Model& model, const Editor& edit)
      : model_(model),
        graph_(model.graph),
        calls_(model.lowering->calls),
        edit_(edit),
        version_of_(calls_.size()) {
    for (size_t i = 0; i < calls_.size(); ++i) calls_of_[calls_[i].owner].push_back(i);
  }

  // Also settles what each call is to name, so it comes before edit_node().
  std::vector<FunctionEdit> edit_functions() {
    // Inner calls first: a version depends on the versions that it calls.
    std::map<Version, size_t> known;
    for (size_t i = calls_.size(); i-- > 0;) {
      version_of_[i] = known.try_emplace(version_for(calls_[i]), known.size()).first->second;
    }
    std::vector<bool> is_taken = run_whole(model_);
    std::vector<const Version*> versions(known.size());
    std::vector<bool> is_unchanged(known.size());
    for (const auto& [version, id] : known) versions[id] = &version;
    for (size_t id = 0; id < versions.size(); ++id) {
      const auto& [function, edits, inner] = *versions[id];
      is_unchanged[id] =
          std::ranges::all_of(edits, [](auto& edit) { return edit == NodeEdit(); }) &&
          std::ranges::all_of(inner, [&](size_t each) { return is_unchanged[each]; });
      if (is_unchanged[id]) is_taken[function] = true;
    }

    names_.resize(versions.size());
    std::vector<size_t> first_calls;
    for (size_t i = 0; i < calls_.size(); ++i) {
      const size_t id = version_of_[i];
      const FunctionId function = calls_[i].function;
      if (!names_[id].empty()) continue;
      const bool is_copy = !is_unchanged[id] && is_taken[function];
      names_[id] = is_copy ? copy_name(function) : std::string(model_.functions.name(function));
      is_taken[function] = true;
      if (!is_unchanged[id]) first_calls.push_back(i);
    }
    std::vector<FunctionEdit> result;
    for (const size_t i : first_calls) {
      const Call& call = calls_[i];
      result.push_back({call.function, names_[version_of_[i]], versions[version_of_[i]]->edits});
      const std::vector<std::string_view> nodes = node_defs(call);
      for (size_t k = 0; k < nodes.size(); ++k)
        name_callees(call.body[k], nodes[k], result.back().nodes[k]);
    }
    return result;
  }

  NodeEdit edit_node(NodeId node, std::string_view attrs) const {
    NodeEdit edit = edit_(node);
    if (edit.classes) edit.classes = local_classes(*edit.classes, nullptr, attrs);
    name_callees(node, attrs, edit);
    return edit;
  }

 private:
  // One way that a function is to be written.
  struct Version {
    FunctionId function;
    std::vector<NodeEdit> edits;
    std::vector<size_t> inner;  // The versions that it calls.

    auto operator<=>(const Version&) const = default;
  };

  std::vector<std::string_view> node_defs(const Call& call) const {
    return function_nodes(model_.functions.definition(call.function));
  }

  Version version_for(const Call& call) const {
    Version version{call.function};
    const std::vector<std::string_view> nodes = node_defs(call);
    for (size_t k = 0; k < nodes.size(); ++k) {
      NodeEdit edit = edit_(call.body[k]);
      if (edit.device == wire::bytes_field(nodes[k], node_field::kDevice)) edit.device.reset();
      if (edit.classes) edit.classes = local_classes(*edit.classes, &call, nodes[k]);
      version.edits.push_back(std::move(edit));
      if (const auto inner = calls_of_.find(call.body[k]); inner != calls_of_.end()) {
        for (const size_t i : inner->second) version.inner.push_back(version_of_[i]);
      }
    }
    return version;
  }

  // As the body of `call`, or with none the file, spells them; nothing if it has them already.
  // A colocation across the edge of a function cannot be added.
  std::optional<std::vector<std::string>> local_classes(const std::vector<std::string>& classes,
                                                        const Call* call,
                                                        std::string_view attrs) const {
    const std::vector<std::string_view> before = find_attr(attrs, kClassAttr).strings();
    std::vector<std::string> result;
    for (const std::string& entry : classes) {
      const NodeId target = colocation_target(graph_, entry);
      if (const std::string name = target == kNoNode ? "" : local_name(target, call);
          !name.empty()) {
        result.push_back(colocation_entry(name));
      } else if (std::ranges::count(before, entry) > 0) {
        result.push_back(entry);
      }
    }
    if (std::ranges::equal(result, before)) return std::nullopt;
    return result;
  }

  std::string local_name(NodeId node, const Call* call) const {
    const Origin& origin = graph_.origin(node);
    if (call == nullptr) return std::string(origin.is_inlined() ? "" : graph_.name(node));
    if (origin.kind == Origin::Kind::function && origin.source == call->node) {
      return std::string(wire::bytes_field(node_defs(*call)[origin.index], node_field::kName));
    }
    const size_t argument = std::ranges::find(call->arguments, node) - call->arguments.begin();
    const OpDef signature =
        decode_op_def(function_signature(model_.functions.definition(call->function)));
    return argument < std::min(call->arguments.size(), signature.inputs.size())
               ? signature.inputs[argument].name
               : "";
  }

  std::string copy_name(FunctionId function) {
    std::string name;
    do {
      name = fmt::format("{}_copy_{}", model_.functions.name(function), ++copies_of_[function]);
    } while (model_.functions.find(name) != kNoFunction);
    return name;
  }

  void name_callees(NodeId owner, std::string_view attrs, NodeEdit& edit) const {
    const auto calls = calls_of_.find(owner);
    if (calls == calls_of_.end()) return;
    for (const size_t i : calls->second) {
      const Call& call = calls_[i];
      const std::string& name = names_[version_of_[i]];
      if (name == model_.functions.name(call.function)) continue;
      if (call.attr.empty()) {
        edit.op = name;
        continue;
      }
      std::string& value =
          edit.attrs.try_emplace(std::string(call.attr), find_attr(attrs, call.attr).encoded())
              .first->second;
      value = renamed(as_attr(value), call.position, name);
    }
  }

  const Model& model_;
  const Graph& graph_;
  const std::vector<Call>& calls_;
  Editor edit_;
  std::unordered_map<NodeId, std::vector<size_t>> calls_of_;
  std::vector<size_t> version_of_;  // For each call.
  std::vector<std::string> names_;  // For each version.
  std::unordered_map<FunctionId, int> copies_of_;
};

}  // namespace

GraphEdits write_back(const Model& file, const Model& lowered, const Editor& edit) {
  if (!lowered.lowering) return {edit};
  const auto writer = std::make_shared<BodyWriter>(lowered, edit);
  std::vector<FunctionEdit> functions = writer->edit_functions();
  return {[writer, &file, &lowered](NodeId node) {
            return writer->edit_node(lowered.lowering->of_file[node], file.graph.attrs(node));
          },
          std::move(functions)};
}

}  // namespace graphplace::tf
