// Rules on whether the release can load the file, wherever its nodes run.
#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/text.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/catalog/op_registry.h"
#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {
namespace {

// Python names a tf.function "__inference_f_12", and a Defun "Swish_" and a hash.
bool calls_by_name(const Site& site) {
  const std::string_view hash = site.op.substr(site.op.rfind('_') + 1);
  const bool is_hashed =
      hash.size() < site.op.size() &&
      ((hash.size() == 11 &&
        std::any_of(hash.begin() + 1, hash.end(), [](char c) { return c >= 'A' && c <= 'Z'; })) ||
       (hash.size() == 8 && hash.find_first_not_of("0123456789abcdef") == std::string_view::npos));
  return site.op.starts_with("__") || is_hashed ||
         find_attr(site.attrs, "_disable_call_shape_inference");
}

bool are_equal(const Attr& a, const Attr& b) {
  // A list of numbers can be written in two ways.
  return a.encoded() == b.encoded() ||
         (a.is_list() && b.is_list() && spell_values(a) == spell_values(b) &&
          a.floats() == b.floats() && a.shapes() == b.shapes());
}

// The default of an attribute that the release lacks, from the file or from another release.
std::optional<std::string> default_elsewhere(const Model& model, std::string_view op,
                                             std::string_view attr) {
  std::vector<std::optional<OpDef>> definitions = {listed_op(model, op)};
  for (const Catalog& catalog : Catalog::all_shipped()) definitions.push_back(catalog.find(op));
  for (const auto& definition : definitions) {
    const AttrDef* found = definition ? definition->find_attr(attr) : nullptr;
    if (found != nullptr && found->default_value) return found->default_value;
  }
  return std::nullopt;
}

void add_unknown_attr(RuleContext& context, const Site& site, std::string_view name,
                      const Attr& value, const std::optional<std::string>& usual) {
  const bool is_default = usual && are_equal(as_attr(*usual), value);
  context.add(fmt::format("{}.{}{}", site.op, name, is_default ? " default" : ""), site.node, [&] {
    const std::string lack =
        fmt::format("{} lacks the attribute '{}' of {}, and ignores it in {}",
                    catalog_of(context).describe(), name, site.op, site.describe());
    if (is_default) {
      return Words{lack + ", where it holds only its default",
                   "none is needed; exporting with strip_default_attrs=True leaves it out",
                   Severity::note};
    }
    const std::string fix = "run the release that wrote the graph, or export it with this one";
    return Words{lack + (usual ? ", where it is not the default" : "; its default is not known"),
                 usual ? fix : suggest(name, site.in_catalog->attr_names(), fix),
                 Severity::warning};
  });
}

}  // namespace

void judge_ops(RuleContext& context) {
  const Catalog& catalog = catalog_of(context);
  for_each_site(context, [&](const Site& site) {
    if (site.source < OpRegistry::Source::file || calls_by_name(site)) return;
    context.add(std::string(site.op), site.node, [&] {
      const std::string package = guess_package(site.op);
      // Any other op may come from a library that the job loads.
      const bool is_certain = package == "tf.contrib" || package.starts_with("TensorFlow 2");
      return Words{fmt::format("{} lacks {}{}, which {} uses", catalog.describe(), site.op,
                               package.empty() ? "" : fmt::format(" (probably from {})", package),
                               site.describe()),
                   unknown_op_fix(site.op, catalog),
                   is_certain ? Severity::error : Severity::warning};
    });
  });
}

void judge_attributes(RuleContext& context) {
  const Catalog& catalog = catalog_of(context);
  std::map<std::pair<std::string_view, std::string_view>, std::optional<std::string>> defaults;
  for_each_site(context, [&](const Site& site) {
    if (site.in_catalog == nullptr) return;
    for_each_attr(site.attrs, [&](std::string_view name, const Attr& value) {
      if (name.starts_with('_')) return;
      const AttrDef* attr = site.in_catalog->find_attr(name);
      if (attr == nullptr) {
        const auto [usual, is_new] = defaults.try_emplace({site.op, name});
        if (is_new) usual->second = default_elsewhere(model_of(context), site.op, name);
        return add_unknown_attr(context, site, name, value, usual->second);
      }
      if (attr->words.empty() || value.string().empty() ||
          std::ranges::count(attr->words, value.string()) > 0)
        return;
      context.add(fmt::format("{}.{}={}", site.op, name, value.string()), site.node, [&] {
        return Words{
            fmt::format("{} will not import {}: '{}' of {} cannot be '{}'", catalog.describe(),
                        site.describe(), name, site.op, value.string()),
            suggest(value.string(), {attr->words.begin(), attr->words.end()})};
      });
    });
  });
}

void judge_functions(RuleContext& context) {
  const Model& model = model_of(context);
  OpRegistry registry(model, catalog_of(context));
  for_each_site(context, [&](const Site& site) {
    const auto require = [&](std::string_view name) {
      // A gradient names an op as it would a function, and an unused attribute names nothing.
      if (name.empty() || registry.find(name).source != OpRegistry::Source::none) return;
      context.add(std::string(name), site.node, [&] {
        return Words{fmt::format("{} needs the function '{}', which the file's library lacks",
                                 site.describe(), name),
                     suggest(name, model.functions.names(),
                             "export the graph again, with its function library")};
      });
    };
    if (site.source == OpRegistry::Source::none && calls_by_name(site)) require(site.op);
    for_each_attr(site.attrs, [&](std::string_view attr, const Attr& value) {
      if (attr.starts_with('_')) return;
      for (const std::string_view name : value.functions()) require(name);
    });
  });
}

void judge_file_size(RuleContext& context) {
  constexpr int64_t kLimit = INT32_MAX, kUsualBytes = kLimit / 4 * 3;
  const auto bytes = info(model_of(context)).file_size;
  if (bytes < context.settings.min_bytes.value_or(kUsualBytes) && bytes <= kLimit) return;
  const Graph& graph = model_of(context).as_written().graph;
  NodeId largest = 0;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (graph.attrs(node).size() > graph.attrs(largest).size()) largest = node;
  }
  context.add(
      {.nodes = {std::string(graph.name(largest))},
       .message = fmt::format(
           "the graph takes {} as a protobuf, {:.0f}% of the 2 GiB that TensorFlow can read; its "
           "largest node is '{}', with {}",
           format_bytes(bytes), 100 * static_cast<double>(bytes) / kLimit, graph.name(largest),
           format_bytes(static_cast<int64_t>(graph.attrs(largest).size()))),
       .fix = "keep large constants in variables, so that they go to the checkpoint",
       .subject = "file"},
      bytes > kLimit ? Severity::error : Severity::warning);
}

}  // namespace graphplace::tf::rules
