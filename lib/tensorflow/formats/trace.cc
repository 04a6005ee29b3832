// Joins the functions of a trace into one graph.
#include "tensorflow/formats/run_logs.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/formats/format.h"

namespace graphplace::tf {
namespace {

enum TraceField : uint32_t { kFunctionGraphs = 4, kBeforeOptimization = 2, kOptimized = 3 };

// TensorFlow runs an eager op as a function of that op alone, and names the node after it.
bool is_single_op(std::string_view graph) {
  std::vector<std::string_view> nodes = wire::all_bytes(graph, kNodeField);
  std::erase_if(nodes, [](std::string_view node) { return op_in(node).starts_with('_'); });
  return nodes.empty() || (nodes.size() == 1 && name_in(nodes[0]) == op_in(nodes[0]));
}

struct Capture {
  std::string handle_data;  // As fields of its node.
  bool is_written = false;
};
using Captures = std::map<std::string_view, Capture>;

// Only the optimized graph says what the variables hold, and on which servers.
Captures captures_of(std::string_view function) {
  Captures captures;
  for (const auto node : wire::all_bytes(wire::bytes_field(function, kOptimized), kNodeField)) {
    if (op_in(node) != "_Arg" || !find_attr(node, "_handle_shapes")) continue;
    std::string& data = captures[name_in(node)].handle_data;
    for (const char* name : {"_handle_dtypes", "_handle_shapes"})
      data += encode_attr(name, find_attr(node, name).encoded());
    // The devices of the machine that made the trace say nothing of the one that will train.
    const std::string_view device = wire::bytes_field(node, node_field::kDevice);
    if (device.starts_with("/job:ps/")) data += wire::encode_bytes(node_field::kDevice, device);
  }
  for (const auto node :
       wire::all_bytes(wire::bytes_field(function, kBeforeOptimization), kNodeField)) {
    if (is_one_of(op_in(node), "ReadVariableOp ResourceGather")) continue;
    for (const std::string_view input : wire::all_bytes(node, node_field::kInput)) {
      if (const auto found = captures.find(input); found != captures.end())
        found->second.is_written = true;
    }
  }
  return captures;
}

class TraceJoiner {
 public:
  void add(std::string_view function) {
    const std::string_view graph = wire::bytes_field(function, kBeforeOptimization);
    if (!graphs_.insert(graph).second || is_single_op(graph)) return;
    if (!joined_.encoded.empty())
      scope_ =
          joined_.scopes.emplace_back(fmt::format("function_{}", joined_.scopes.size() + 2)) + "/";
    const Captures captures = captures_of(function);
    share(captures);
    for (const wire::Field& field : wire::Fields(graph)) {
      if (field.is_bytes(kLibraryField)) {
        add_library(field.bytes);
      } else if (!field.is_bytes(kNodeField)) {
        joined_.encoded += field.raw;
      } else if (!shared_.contains(name_in(field.bytes))) {
        const auto found = captures.find(name_in(field.bytes));
        joined_.encoded += wire::encode_bytes(
            kNodeField,
            renamed(field.bytes) + (found == captures.end() ? "" : found->second.handle_data));
      }
    }
  }

  TracedGraph finish() && { return std::move(joined_); }

 private:
  struct Known {
    std::string node;
    bool is_written;
  };

  // An argument is named for the op that first reads it. Two optimizers' slots may thus be alike in
  // name and shape, so two functions that write a variable share it only if they share all.
  void share(const Captures& captures) {
    const bool is_retrace = std::ranges::all_of(captures, [&](const auto& entry) {
      return known_.contains({entry.first, entry.second.handle_data});
    });
    shared_.clear();
    for (const auto& [name, capture] : captures) {
      const auto [entry, is_new] = known_.try_emplace(
          {name, capture.handle_data}, Known{scope_ + std::string(name), capture.is_written});
      Known& known = entry->second;
      if (!is_new && (is_retrace || !known.is_written || !capture.is_written))
        shared_[name] = known.node;
      known.is_written |= capture.is_written;
    }
  }

  // A name after a prefix, such as the ^ of a control input.
  std::string renamed(std::string_view reference, std::string_view prefix) const {
    if (!reference.starts_with(prefix)) prefix = "";
    const std::string_view name = reference.substr(prefix.size());
    const auto found = shared_.find(name);
    return fmt::format("{}{}", prefix,
                       found == shared_.end() ? scope_ + std::string(name) : found->second);
  }

  std::string renamed(std::string_view node) const {
    if (scope_.empty()) return std::string(node);
    std::string result;
    for (const wire::Field& field : wire::Fields(node)) {
      if (field.is_bytes(node_field::kName) || field.is_bytes(node_field::kInput)) {
        result += wire::encode_bytes(field.number, renamed(field.bytes, "^"));
      } else if (!find_attr(field.raw, kClassAttr)) {
        result += field.raw;
      }
    }
    std::vector<std::string> colocations;
    for (const std::string_view each : find_attr(node, kClassAttr).strings())
      colocations.push_back(renamed(each, "loc:@"));
    return colocations.empty() ? result
                               : result + encode_attr(kClassAttr, encode_strings(colocations));
  }

  void add_library(std::string_view library) {
    std::string added;
    for (const auto function : wire::all_bytes(library, function_field::kFunction)) {
      if (functions_.insert(name_in_signature(function)).second)
        added += wire::encode_bytes(function_field::kFunction, function);
    }
    joined_.encoded += wire::encode_bytes(kLibraryField, added);
  }

  TracedGraph joined_;
  std::set<std::string_view> graphs_, functions_;
  std::map<std::pair<std::string_view, std::string>, Known> known_;  // By name and handle data.
  std::string scope_;                                                // Of the function being added.
  std::map<std::string_view, std::string> shared_;  // Its arguments that an earlier one has too.
};

}  // namespace

TracedGraph join_traced_functions(std::string_view run_metadata) {
  std::vector<std::string_view> functions = wire::all_bytes(run_metadata, kFunctionGraphs);
  std::ranges::stable_sort(functions, std::greater(), [](std::string_view function) {
    return wire::bytes_field(function, kBeforeOptimization).size();
  });
  TraceJoiner joiner;
  for (const std::string_view function : functions) joiner.add(function);
  return std::move(joiner).finish();
}

bool has_traced_functions(std::string_view run_metadata) {
  return !wire::bytes_field(run_metadata, kFunctionGraphs).empty();
}

}  // namespace graphplace::tf
