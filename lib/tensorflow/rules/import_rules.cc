// What TensorFlow's importer refuses, though the placer could do without it.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/quantities.h"
#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/formats/format.h"
#include "tensorflow/rules/rules.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::rules {
namespace {

// By the field of an AttrValue that holds it, as an op's definition spells it.
std::string_view kind_of(uint32_t field, bool is_in_list) {
  constexpr std::array<std::string_view, 9> kKinds = {"",     "list", "string", "int",   "float",
                                                      "bool", "type", "shape",  "tensor"};
  if (field == (is_in_list ? attr_field::kFunctionInList : attr_field::kFunction)) return "func";
  return field < kKinds.size() ? kKinds[field] : "";
}

// Empty if it suits `wanted`, or is a function's own parameter. An empty list suits every list.
std::string other_type(const Attr& value, std::string_view wanted) {
  const bool is_list = value.is_list();
  const std::string_view elements =
      is_list ? wire::bytes_field(value.encoded(), attr_field::kList) : value.encoded();
  if (elements.empty()) return wanted.starts_with("list") ? "" : is_list ? "list" : "nothing";
  for (const wire::Field& field : wire::Fields(elements)) {
    const std::string_view kind = kind_of(field.number, is_list);
    std::string type = is_list ? fmt::format("list({})", kind) : std::string(kind);
    if (!kind.empty() && type != wanted) return type;
  }
  return {};
}

int64_t length_of(const Attr& list) {
  int64_t count =
      std::ssize(list.integers()) + std::ssize(list.floats()) + std::ssize(list.types());
  for (const wire::Field& field :
       wire::Fields(wire::bytes_field(list.encoded(), attr_field::kList))) {
    if (is_one_of(kind_of(field.number, true), "string shape tensor func")) ++count;
  }
  return count;
}

// What is wrong with the value, to follow the attribute's name.
std::optional<Words> find_fault(const AttrDef& attr, const Attr& value) {
  if (const std::string given = other_type(value, attr.type); !given.empty())
    return Words{fmt::format("takes {}, and holds {}", attr.type, given), "give it that type"};
  std::vector<TensorType> types = value.types();
  if (attr.type == "type" && wire::bytes_field(value.encoded(), attr_field::kPlaceholder).empty())
    types.push_back(value.type());
  for (const TensorType& type : types) {
    if (type.is_ref || type.number() == 0)
      return Words{"holds a reference or no valid type", "name a plain type"};
  }
  if (!attr.types.empty()) {
    for (const std::string& type : spell_values(value)) {
      if (!is_one_of(type, attr.types))
        return Words{"cannot be " + type, "use one of these types: " + attr.types};
    }
  }
  const std::optional<int64_t> size = value.is_list() ? length_of(value) : value.integer();
  if (!attr.minimum || !size || *size >= *attr.minimum) return std::nullopt;
  return Words{fmt::format("{} {}, below its minimum of {}",
                           value.is_list() ? "has a length of" : "is", *size, *attr.minimum),
               "raise it"};
}

void judge_sites(RuleContext& context) {
  const Catalog& catalog = catalog_of(context);
  const Model& model = model_of(context);
  for_each_site(context, [&](const Site& site) {
    if (site.in_catalog == nullptr) return;
    const OpDef& op = *site.in_catalog;
    const auto refusal = [&](const std::string& why) {
      return fmt::format("{} will not import {}: {}", catalog.describe(), site.describe(), why);
    };
    if (op.removed_in && info(model).producer >= *op.removed_in) {
      context.add(fmt::format("{} removed", site.op), site.node, [&] {
        return Words{
            refusal(fmt::format("{} was removed in version {} of GraphDef, and the file's is {}",
                                site.op, *op.removed_in, info(model).producer)),
            "build the graph with the op that replaced it"};
      });
    }
    for_each_attr(site.attrs, [&](std::string_view name, const Attr& value) {
      const AttrDef* attr = op.find_attr(name);
      std::optional<Words> fault = attr != nullptr ? find_fault(*attr, value) : std::nullopt;
      if (site.function.empty() &&
          !wire::bytes_field(value.encoded(), attr_field::kPlaceholder).empty())
        fault = Words{"is a function's parameter, outside any function", "give it a value"};
      if (name == kClassAttr && !other_type(value, "list(string)").empty())
        fault = Words{"is not a list of strings", R"(write it as ["loc:@NODE"])"};
      if (site.op == "Const" && name == "value" && !value.tensor().shape().is_known())
        fault = Words{"has a shape that is not fully known", "give each of its sizes"};
      if (!fault) return;
      context.add(fmt::format("{}.{} {}", site.op, name, fault->message), site.node, [&] {
        return Words{refusal(fmt::format("'{}' of {} {}", name, site.op, fault->message)),
                     fault->fix};
      });
    });
  });
}

void judge_versions(RuleContext& context) {
  enum : uint32_t { kMinConsumer = 2, kBadConsumers = 3 };
  const Catalog& catalog = catalog_of(context);
  const std::optional<int64_t> own = catalog.graph_version();
  if (!own) return;
  const std::string_view versions =
      wire::bytes_field(info(model_of(context)).graph_def, kVersionsField);
  const auto least = static_cast<int64_t>(wire::varint_field(versions, kMinConsumer));
  bool is_refused = least > *own || info(model_of(context)).producer < 0;
  wire::for_each_varint(versions, kBadConsumers, [&](int64_t bad) { is_refused |= bad == *own; });
  if (!is_refused) return;
  context.add({.message = fmt::format("{} will not import the graph, whose `versions` rule out a "
                                      "reader of GraphDef version {}",
                                      catalog.describe(), *own),
               .fix = "run a later release, or export the graph with this one",
               .subject = "versions"});
}

void judge_file_nodes(RuleContext& context) {
  const TypedGraph& typed = context.input.placer.typed;
  const Graph& graph = typed.graph();
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (graph.origin(node).is_inlined()) continue;
    const std::string_view name = graph.name(node);
    // The placer takes such a name, as the runtime gives them to its own nodes.
    if (name.starts_with('_')) {
      context.add("reserved_name", name, [&] {
        return Words{fmt::format("TensorFlow will not import a node named '{}'", name),
                     "start it with a letter, digit or dot"};
      });
    }
    const Attr noted = graph.attr(node, "_output_shapes");
    if (!noted.is_list() || std::ssize(noted.shapes()) >= typed.output_count(node)) continue;
    context.add("_output_shapes", name, [&] {
      return Words{
          fmt::format("TensorFlow will not import '{}': it has {}, but _output_shapes lists {}",
                      name, counted(typed.output_count(node), "output"), noted.shapes().size()),
          "remove that attribute, or list a shape for each output"};
    });
  }
}

void judge_function_names(RuleContext& context) {
  const Catalog& catalog = catalog_of(context);
  // Copies of one function may order their maps otherwise, but are equally long.
  std::unordered_map<std::string_view, size_t> lengths;
  const auto library = wire::bytes_field(info(model_of(context)).graph_def, kLibraryField);
  for (const std::string_view function : wire::all_bytes(library, function_field::kFunction)) {
    const std::string_view name = name_in_signature(function);
    const bool is_op = catalog.find(name).has_value();
    if (!is_op && lengths.try_emplace(name, function.size()).first->second == function.size())
      continue;
    context.add({.message = fmt::format("{} will not import the function '{}': {} has that name",
                                        catalog.describe(), name, is_op ? "an op" : "another"),
                 .fix = "rename the function",
                 .subject = fmt::format("function {}", name)});
  }
}

// The first output whose entry in _output_shapes contradicts its shape.
std::optional<std::pair<Shape, Shape>> find_stale_shape(const ShapedGraph& shaped, NodeId node) {
  const Graph& graph = shaped.graph();
  if (graph.origin(node).is_inlined() || shaped.shapes.dead[node]) return std::nullopt;
  const std::vector<Shape> noted = graph.attr(node, "_output_shapes").shapes();
  for (int32_t slot = 0; slot < std::ssize(noted) && slot < shaped.typed.output_count(node);
       ++slot) {
    // The importer lets pass the shapes that old releases gave to handles.
    const TensorType type = shaped.typed.type({node, slot});
    if (type.is_ref || type.dtype == DType::resource || type.dtype == DType::string) continue;
    if (!unify(noted[slot], shaped.shape({node, slot})))
      return std::pair(noted[slot], shaped.shape({node, slot}));
  }
  return std::nullopt;
}

void judge_noted_shapes(RuleContext& context) {
  const ShapedGraph& shaped = context.input.placed.shaped();
  std::optional<Shapes> declared;
  for (NodeId node = 0; node < shaped.graph().size(); ++node) {
    if (!find_stale_shape(shaped, node)) continue;
    // Those that only the flags cause do not count.
    if (!declared) declared = infer_shapes(shaped.typed, {});
    const auto stale = find_stale_shape({shaped.typed, *declared}, node);
    if (!stale) continue;
    const std::string_view name = shaped.graph().name(node);
    context.add("stale _output_shapes", name, [&] {
      return Words{
          fmt::format("TensorFlow will not import '{}': _output_shapes says {}, but it gives {}",
                      name, stale->first.to_string(), stale->second.to_string()),
          "remove that attribute from the nodes after an edit, or export the graph again"};
    });
  }
}

// The importer infers the shapes of all nodes, whether or not a step runs them.
void judge_idle_shapes(RuleContext& context) {
  const CheckInput& input = context.input;
  const ShapedGraph& shaped = input.placed.shaped();
  const auto is_idle = [&](const auto& entry) {
    const auto runs_it = [&](const Step& step) { return step.runs[entry.first]; };
    return !input.graph().origin(input.as_placed(entry.first)).is_inlined() &&
           !input.is_inside_a_call(entry.first) && !entry.second.is_in_branch &&
           std::ranges::none_of(input.steps, runs_it);
  };
  if (std::ranges::none_of(shaped.shapes.mismatches, is_idle)) return;
  // Those that only the flags cause do not count.
  for (const auto& entry : infer_shapes(shaped.typed, {}).mismatches) {
    if (!is_idle(entry)) continue;
    const std::string_view name = shaped.graph().name(entry.first);
    context.add("idle shape_mismatch", name, [&] {
      return Words{fmt::format("TensorFlow will not import '{}' ({}), though no step runs it: {}",
                               name, shaped.graph().op(entry.first), entry.second.cause),
                   "correct the node or its inputs, or remove it"};
    });
  }
}

}  // namespace

void judge_nodes(RuleContext& context) {
  const Diagnostics& all = context.input.diagnostics;
  for (const auto* entries : {&all.errors, &all.warnings}) {
    for (const Diagnostic& entry : *entries) {
      // The other warnings here stop the importer, and not the placer.
      const bool is_mild = entries == &all.warnings && entry.code == "shape_mismatch";
      if (is_one_of(entry.code, kInvalidNodeCodes)) adopt(context, entry, is_mild);
    }
  }
  judge_versions(context);
  judge_file_nodes(context);
  judge_sites(context);
  judge_function_names(context);
  judge_noted_shapes(context);
  judge_idle_shapes(context);
}

void judge_dangling_colocations(RuleContext& context) {
  const Graph& graph = context.input.graph();
  // The importer does not look into functions.
  const auto is_of_file = [&](const std::string& name) {
    return !graph.origin(graph.find(name)).is_inlined();
  };
  for (const Diagnostic& entry : context.input.diagnostics.warnings) {
    if (entry.code == "dangling_colocation")
      adopt(context, entry, std::ranges::none_of(entry.nodes, is_of_file));
  }
}

}  // namespace graphplace::tf::rules
