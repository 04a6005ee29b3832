// Words why a selector matches no node.
#include <fmt/core.h>

#include "base/quantities.h"
#include "base/text.h"
#include "graph/plan/selector.h"

namespace graphplace {
namespace {

std::vector<std::string_view> name_scopes(const Graph& graph) {
  NameTable scopes;
  for (std::string_view name : graph.names()) {
    for (int32_t known = scopes.size(); scopes.intern(name) == known; ++known)
      name = name.substr(0, name.rfind('/'));
  }
  return scopes.names();
}

Mismatch no_such(std::string_view phrase, const std::vector<std::string>& values,
                 const std::vector<std::string_view>& known, const std::string& otherwise) {
  if (values.empty()) return {"one of its lists is empty", "add a value, or remove the key"};
  return {fmt::format("no node {} '{}'", phrase, values[0]), suggest(values[0], known, otherwise)};
}

}  // namespace

Mismatch explain_mismatch(const Selector& selector, const Model& model) {
  const Graph& graph = model.graph;
  const std::string look = "`graphplace place --nodes` lists the names, ops and requests";
  if (selector.scopes && selects_nothing({.scopes = selector.scopes}, model)) {
    return no_such("lies under", *selector.scopes, name_scopes(graph), look);
  }
  if (selector.names && selects_nothing({.names = selector.names}, model)) {
    if (!selects_nothing({.scopes = selector.names}, model)) {
      return {fmt::format("'{}' is a name scope, not a node", selector.names->front()),
              "select it with \"scope\""};
    }
    return no_such("is named", *selector.names, graph.names(), look);
  }
  if (selector.ops && selects_nothing({.ops = selector.ops}, model)) {
    return no_such("has the op", *selector.ops, graph.ops().names(), look);
  }
  if (selector.collections && selects_nothing({.collections = selector.collections}, model)) {
    std::vector<std::string_view> known;
    for (const auto& collection : model.collections) known.push_back(collection.first);
    return no_such("is in the collection", *selector.collections, known,
                   known.empty() ? "the file has no collections; select by op or scope"
                                 : "the file has " + listed({known.begin(), known.end()}, 8));
  }
  if (selector.devices && selects_nothing({.devices = selector.devices}, model)) {
    return {"no node of the file requests such a device",
            "\"device\" selects by the file's own requests, before any scope"};
  }
  if (selector.min_bytes && selects_nothing({.min_bytes = selector.min_bytes}, model)) {
    return {fmt::format("no variable has {} or more", format_bytes(*selector.min_bytes)),
            "lower min_bytes"};
  }
  if (selector.upstream_of && !selector.upstream_of->empty() &&
      selects_nothing(any_of(*selector.upstream_of), model)) {
    return explain_mismatch(selector.upstream_of->front(), model);
  }
  return {"no node passes all of its keys at once", "remove a key, or write two rules"};
}

}  // namespace graphplace
