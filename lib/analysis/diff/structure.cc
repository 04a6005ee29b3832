#include "analysis/diff/comparison.h"

#include <algorithm>
#include <functional>

namespace graphplace::diff {
namespace {

// These change with a node's name, or with its place in the file.
bool follows_the_name(std::string_view attr) {
  return attr.starts_with('_') || attr.ends_with("name") || attr.starts_with("seed") ||
         attr == "container";
}

Hash hash_of_value(std::string_view name, const Attr& value) {
  // Training changes a weight, but not which node it is.
  constexpr size_t kLargestHashed = 64;
  if (name != "value") return value.functions().empty() ? hash_of(value.encoded()) : 0;
  const TensorValue tensor = value.tensor();
  if (tensor.dtype() != DType::string && value.encoded().size() <= kLargestHashed)
    return hash_of(value.encoded());
  Hash hash = 0;
  const Shape shape = tensor.shape();
  for (const Dim dim : shape.dims()) hash = mix(hash, dim);
  return hash;
}

Hash own_hash(const Graph& graph, NodeId node) {
  // A sum, as attributes come in any order.
  Hash hash = hash_of(graph.op(node));
  const AttrCodec& codec = graph.attr_codec();
  codec.for_each(graph.attrs(node), [&](std::string_view name, std::string_view value) {
    if (!follows_the_name(name)) hash += mix(hash_of(name), hash_of_value(name, {value, codec}));
  });
  return hash;
}

// Each node's hash, with those of all that feeds it.
std::vector<Hash> with_inputs(const Graph& graph, std::vector<Hash> hashes) {
  for (const NodeId node : graph.order()) {
    Hash ordered = hashes[node], unordered = 0;
    const bool saves = graph.record(node).has(kSortsByName);
    for (const Port& input : graph.inputs(node)) {
      if (graph.is_back_edge(input.node, node)) continue;
      const Hash edge =
          mix(hashes[input.node], graph.record(input.node).has(kSortsByName) ? 0 : input.slot);
      if (input.slot == kControl || saves) {
        unordered += edge;
      } else {
        ordered = mix(ordered, edge);
      }
    }
    hashes[node] = mix(ordered, unordered);
  }
  return hashes;
}

// The same, with all that it feeds.
std::vector<Hash> with_consumers(const Graph& graph, std::vector<Hash> hashes) {
  for (auto node = graph.order().rbegin(); node != graph.order().rend(); ++node) {
    Hash consumers = 0;
    for (const Use& use : graph.uses(*node)) {
      if (graph.is_back_edge(*node, use.consumer)) continue;
      consumers +=
          mix(hashes[use.consumer], graph.record(use.consumer).has(kSortsByName) ? 0 : use.input);
    }
    hashes[*node] = mix(hashes[*node], consumers);
  }
  return hashes;
}

}  // namespace

Hash mix(Hash a, Hash b) {
  // Odd multipliers and shifts spread each bit over the whole word.
  Hash hash = (a ^ (a >> 29)) * 0x9e3779b97f4a7c15 + b + 1;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
  return hash ^ (hash >> 32);
}

Hash hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

Hash stem_of(std::string_view name, size_t parts) {
  Hash hash = 0;
  for (; parts > 0 && !name.empty(); --parts) {
    const size_t start = name.rfind('/') + 1;
    const std::string_view part = name.substr(start);
    Hash letters = 0;
    for (const char c : part) {
      if (c != '_' && (c < '0' || c > '9')) letters = letters * 131 + static_cast<uint8_t>(c);
    }
    hash = mix(hash, letters);
    name = name.substr(0, std::max<size_t>(start, 1) - 1);
  }
  return hash;
}

Structure::Structure(const Graph& graph) : own(graph.size()) {
  for (NodeId node = 0; node < graph.size(); ++node) own[node] = own_hash(graph, node);
  upstream = with_inputs(graph, own);
  // Two initializers differ only in what their variables feed, which takes a second round.
  context = with_consumers(graph, with_inputs(graph, with_consumers(graph, upstream)));
}

}  // namespace graphplace::diff
