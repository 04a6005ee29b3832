#include "graph/plan/selector.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <unordered_set>

#include <fmt/core.h>

#include "base/containers.h"
#include "base/quantities.h"
#include "base/text.h"
#include "graph/plan/selector_set.h"

namespace graphplace {
namespace {

std::string_view without_last_slashes(std::string_view scope) {
  while (scope.ends_with('/')) scope.remove_suffix(1);
  return scope;
}

bool lies_under(std::string_view scope, std::string_view name) {
  scope = without_last_slashes(scope);
  return name.starts_with(scope) && (name.size() == scope.size() || name[scope.size()] == '/');
}

bool any_matches(const std::vector<std::string>& patterns, std::string_view text,
                 bool (*matches)(std::string_view, std::string_view)) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, text); });
}

bool requests_any(const std::vector<DeviceSpec>& wanted, std::string_view device) {
  const auto request = DeviceSpec::parse(device);
  return !device.empty() && request && std::ranges::any_of(wanted, [&](const DeviceSpec& one) {
    return request->satisfies(one);
  });
}

// These two ask once for each interned name.
NodeTest op_test(const std::vector<std::string>& ops, const Model& model) {
  const auto is_wanted = [&ops](std::string_view op) { return any_matches(ops, op, glob_matches); };
  return [&model, is_wanted,
          wanted = transformed(model.graph.ops().names(), is_wanted)](NodeId node) {
    return model.is_stand_in(node)
               ? is_wanted(model.written_op(node))
               : wanted[model.graph.op_id(node)] ||
                     (model.graph.attr(node, kCapturedAttr) && is_wanted(model.written_op(node)));
  };
}

NodeTest device_test(const std::vector<DeviceSpec>& devices, const Model& model) {
  const auto is_wanted = [&](std::string_view device) { return requests_any(devices, device); };
  return [&model, wanted = transformed(model.graph.devices().names(), is_wanted)](
             NodeId node) -> bool { return wanted[model.graph.device_id(node)]; };
}

NodeTest scope_test(const std::vector<std::string>& scopes, const Model& model) {
  // A long list is looked up once for each scope around the node.
  constexpr size_t kFewScopes = 4;
  std::unordered_set<std::string_view> wanted;
  for (size_t i = 0; scopes.size() > kFewScopes && i < scopes.size(); ++i)
    wanted.insert(without_last_slashes(scopes[i]));
  return [&, wanted = std::move(wanted)](NodeId node) {
    std::string_view name = model.graph.name(node);
    if (wanted.empty()) return any_matches(scopes, name, lies_under);
    for (size_t end = name.size(); end != std::string_view::npos; end = name.rfind('/')) {
      if (wanted.contains(name = name.substr(0, end))) return true;
    }
    return false;
  };
}

NodeTest name_test(const std::vector<std::string>& names, const Model& model) {
  // Long lists are plain names, which need no search.
  std::vector<NodeId> named;
  std::vector<std::string> globs;
  for (const std::string& name : names) {
    if (name.find_first_of("*?[") != std::string::npos) {
      globs.push_back(name);
    } else {
      named.push_back(model.graph.find(name));
    }
  }
  std::ranges::sort(named);
  return [&model, named = std::move(named), globs = std::move(globs)](NodeId node) {
    return std::ranges::binary_search(named, node) ||
           any_matches(globs, model.graph.name(node), glob_matches);
  };
}

NodeTest size_test(int64_t min_bytes, const Model& model) {
  return [&model, min_bytes](NodeId node) {
    return model.graph.is_variable(node) && variable_bytes(model.graph, node) >= min_bytes;
  };
}

NodeTest collection_test(const std::vector<std::string>& collections, const Model& model) {
  std::vector<bool> listed(model.graph.size());
  for (const std::string& name : collections) {
    for (const NodeId node : model.collection(name)) listed[node] = true;
  }
  return [listed = std::move(listed)](NodeId node) -> bool { return listed[node]; };
}

NodeTest upstream_test(const std::vector<Selector>& selectors, const Model& model) {
  std::vector<NodeId> roots;
  for (const Selector& selector : selectors)
    std::ranges::copy_if(model.graph.order(), std::back_inserter(roots),
                         make_test(selector, model));
  return [upstream = model.graph.upstream(std::move(roots))](NodeId node) -> bool {
    return upstream[node];
  };
}

// A copy or a shard also passes the test of a key if its original does.
template <class Value, class Make>
NodeTest key_test(const Value& value, Make make, const Model& model) {
  if (!model.is_rewritten) return make(value, model);
  return [&model, passes = make(value, model),
          original_passes = make(value, *model.source)](NodeId node) {
    const NodeId original = model.original(node);
    return passes(node) || (original != kNoNode && original_passes(original));
  };
}

NodeTest exclusion_test(const std::vector<Selector>& excluded, const Model& model) {
  if (excluded.size() == 1) return std::not_fn(make_test(excluded[0], model));
  const auto selectors = transformed(excluded, [](const Selector& each) { return &each; });
  return [set = std::make_shared<SelectorSet>(selectors, model)](NodeId node) {
    return set->matching(node).empty();
  };
}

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

NodeTest make_test(const Selector& selector, const Model& model) {
  std::vector<NodeTest> tests;
  if (selector.ops) tests.push_back(key_test(*selector.ops, op_test, model));
  if (selector.devices) tests.push_back(key_test(*selector.devices, device_test, model));
  if (selector.scopes) tests.push_back(key_test(*selector.scopes, scope_test, model));
  if (selector.names) tests.push_back(key_test(*selector.names, name_test, model));
  if (selector.min_bytes) tests.push_back(key_test(*selector.min_bytes, size_test, model));
  if (selector.collections)
    tests.push_back(key_test(*selector.collections, collection_test, model));
  if (selector.upstream_of) tests.push_back(upstream_test(*selector.upstream_of, model));
  if (!selector.excluded.empty()) tests.push_back(exclusion_test(selector.excluded, model));
  if (tests.size() == 1) return std::move(tests[0]);
  return [tests = std::move(tests)](NodeId node) {
    return std::ranges::all_of(tests, [&](const NodeTest& passes) { return passes(node); });
  };
}

std::vector<bool> select(const Selector& selector, const Model& model) {
  const NodeTest passes = make_test(selector, model);
  std::vector<bool> selected(model.graph.size());
  for (NodeId node = 0; node < model.graph.size(); ++node) selected[node] = passes(node);
  return selected;
}

bool selects_nothing(const Selector& selector, const Model& model) {
  return std::ranges::none_of(model.graph.order(), make_test(selector, model));
}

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
  return {"no node matches all of its keys at once", "remove a key, or write two rules"};
}

}  // namespace graphplace
