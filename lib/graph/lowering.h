#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/function.h"
#include "graph/graph.h"

namespace graphplace {

// Marks the two IdentityN nodes that inline_calls() puts around a call that runs as a whole.
inline constexpr std::string_view kCallBoundaryAttr = "_call_boundary";
inline constexpr std::string_view kCallStart = "start", kCallEnd = "end";

// One inlined body.
struct Call {
  NodeId node;   // What is left of the call; the body's nodes are named under it.
  NodeId owner;  // The node that names the function: the call, or an If, While or Case.
  // Where the owner names it: an attribute and a place in its list, or with none its op.
  std::string_view attr;
  int32_t position = 0;
  FunctionId function;
  std::vector<NodeId> arguments;  // The Identity on each.
  std::vector<NodeId> body;       // In the order of the function's definition.
};

// A node whose request TensorFlow derives from its leader's.
struct Follower {
  enum class Rule : uint8_t {
    fills,                 // Only the fields that `own_device` lacks.
    copies,                // The request.
    copies_with_location,  // The request and the colocations.
  };

  NodeId node, leader;
  Rule rule;
  std::string_view own_device;
};

// How a graph with its calls inlined and its control flow lowered relates to the file's. Such a
// graph numbers its nodes as TensorFlow does, in the order that they were made.
struct Lowering {
  struct Edge {
    NodeId consumer;
    int32_t input;
  };

  std::vector<NodeId> of_file;      // For each node of the file, the node with its name.
  std::vector<Call> calls;          // Outer before inner.
  std::vector<Follower> followers;  // Each after its leader.
  std::vector<Edge> edges;          // The data edges, in the order that they were made.
  std::vector<NodeId> sinks;        // The file's nodes that nothing in the file reads.
  // The nodes that took the name of one that was lowered, each with that one's op. They keep its
  // `_class` for plans and the writer, but the placer never sees it.
  std::unordered_map<NodeId, std::string_view> stand_ins;
  // Nodes whose name was taken and so ends in "~2", each with the name that TensorFlow gives it.
  std::unordered_map<NodeId, std::string_view> namesakes;

  // A session places its graph with the calls whole, and each body when it first runs. These are
  // empty if all is placed at once.
  std::vector<NodeId> outer_graph;  // In the order that the session's placer visits it.
  // For each node of a body, the call in the outer graph. That call has itself, and others kNoNode.
  std::vector<NodeId> outer_call;
};

}  // namespace graphplace
