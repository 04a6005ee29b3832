// Names alone mislead: one more variable renumbers every `save/Assign_N` after it, and a layer can
// take the number that its neighbour had. So the surest evidence is used first, in passes.
#include "analysis/diff/comparison.h"
#include "base/containers.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <unordered_map>

namespace graphplace::diff {
namespace {

using Nodes = std::array<std::vector<NodeId>, 2>;
// Nothing leaves the node out of a pass.
using Key = std::function<std::optional<Hash>(size_t side, NodeId)>;

// What a pass does where several nodes of a side have one key.
enum class Duplicates : uint8_t {
  skip,
  in_order,  // If both sides have as many.
  as_far_as_they_go,
};

class Matcher {
 public:
  Matcher(const PlacementSnapshot& before, const PlacementSnapshot& after)
      : result_{{&before, &after}} {
    for (const size_t side : {kOld, kNew}) {
      result_.partners[side].assign(at(side).size(), kNoNode);
      open_[side].resize(at(side).size());
      std::iota(open_[side].begin(), open_[side].end(), 0);
    }
  }

  Matching run() && {
    const bool has_edges = at(kOld).graph() != nullptr && at(kNew).graph() != nullptr;
    const bool lost_names = has_own_names(kOld), gained_names = has_own_names(kNew);
    // Renumbering takes some names away, and brings others.
    may_be_renumbered_ = lost_names && gained_names;
    if (lost_names || gained_names) has_edges ? match_graphs() : match_lists();
    pass(Duplicates::skip, [&](size_t side, NodeId node) { return name(side, node); });
    return std::move(result_);
  }

 private:
  const PlacementSnapshot& at(size_t side) const { return *result_.sides[side]; }
  const Graph& graph(size_t side) const { return *at(side).graph(); }
  bool is_open(size_t side, NodeId node) const { return result_.partners[side][node] == kNoNode; }
  Hash name(size_t side, NodeId node) const { return hash_of(at(side).names[node]); }
  Hash op(size_t side, NodeId node) const { return hash_of(at(side).op(node)); }
  Hash stem(size_t side, NodeId node, size_t parts = SIZE_MAX) const {
    return mix(stem_of(at(side).names[node], parts), op(side, node));
  }

  bool is_name_kept(size_t side, NodeId node) const {
    return at(1 - side).names.find(at(side).names[node]) != kNoNode;
  }

  bool has_own_names(size_t side) const {
    const PlacementSnapshot &own = at(side), &other = at(1 - side);
    for (NodeId node = 0; node < own.size(); ++node) {
      // Mostly the order is the same, which saves the search.
      const bool is_in_place = node < other.size() && other.names[node] == own.names[node];
      if (!is_in_place && !is_name_kept(side, node)) return true;
    }
    return false;
  }

  void pair(NodeId before, NodeId after) {
    result_.partners[kOld][before] = after;
    result_.partners[kNew][after] = before;
    paired_.push_back(before);
  }

  // Pairs those of `nodes` that are open and have equal keys.
  void pair_by(const Nodes& nodes, Duplicates duplicates, const Key& key) {
    std::array<std::vector<std::tuple<Hash, size_t, NodeId>>, 2> keyed;
    for (const size_t side : {kOld, kNew}) {
      for (const NodeId node : nodes[side]) {
        const auto hash = is_open(side, node) ? key(side, node) : std::nullopt;
        if (hash) keyed[side].emplace_back(*hash, keyed[side].size(), node);
      }
      if (keyed[side].empty()) return;
      std::ranges::sort(keyed[side]);
    }
    auto a = keyed[kOld].begin(), b = keyed[kNew].begin();
    while (a != keyed[kOld].end() && b != keyed[kNew].end()) {
      const Hash hash = std::min(std::get<0>(*a), std::get<0>(*b));
      const auto differs = [&](const auto& entry) { return std::get<0>(entry) != hash; };
      const auto a_end = std::find_if(a, keyed[kOld].end(), differs);
      const auto b_end = std::find_if(b, keyed[kNew].end(), differs);
      const bool are_as_many = a_end - a == b_end - b;
      if (duplicates == Duplicates::as_far_as_they_go ||
          (are_as_many && (duplicates == Duplicates::in_order || a_end - a == 1))) {
        while (a != a_end && b != b_end) pair(std::get<2>(*a++), std::get<2>(*b++));
      }
      a = a_end;
      b = b_end;
    }
  }

  void pass(Duplicates duplicates, const Key& key) {
    pair_by(open_, duplicates, key);
    for (const size_t side : {kOld, kNew})
      std::erase_if(open_[side], [&](NodeId node) { return !is_open(side, node); });
  }

  void pass_by_name_and_op() {
    pass(Duplicates::skip, [&](size_t side, NodeId node) {
      return at(side).nodes[node].is_helper ? std::nullopt
                                            : std::optional(mix(name(side, node), op(side, node)));
    });
  }

  void match_lists() {
    // So that dense_9 comes before dense_10.
    for (const size_t side : {kOld, kNew}) {
      const NameTable& names = at(side).names;
      std::ranges::sort(open_[side], {},
                        [&](NodeId node) { return std::pair(names[node].size(), names[node]); });
    }
    if (at(kOld).is_log() || at(kNew).is_log()) {
      // A Session lowers fewer nodes than a tf.function does, and so numbers them otherwise.
      pass(Duplicates::in_order,
           [&](size_t side, NodeId node) { return hash_of(unnumbered(at(side).names[node])); });
      // What is left belongs to other graphs of that run, unless the log names all otherwise.
      if (static_cast<NodeId>(paired_.size()) > std::min(at(kOld).size(), at(kNew).size()) / 2)
        return;
    } else {
      match_plumbing();
      if (may_be_renumbered_) pass(Duplicates::in_order, by_stem(SIZE_MAX));
    }
    pass_by_name_and_op();
    for (const size_t parts : {SIZE_MAX, size_t{3}, size_t{2}, size_t{1}})
      pass(Duplicates::in_order, by_stem(parts));
  }

  // A saver and a call number these as they come, so once there are more or fewer of them, their
  // names say less than their devices do.
  void match_plumbing() {
    const auto family = [&](size_t side, NodeId node) -> std::optional<Hash> {
      const PlacementSnapshot::Node& facts = at(side).nodes[node];
      const Role role = at(side).record(node).role;
      const bool is_plumbing =
          (facts.is_inlined || at(side).names[node].starts_with("save")) &&
          (role == Role::assign || role == Role::read || role == Role::identity);
      return is_plumbing || facts.is_helper ? std::optional(stem(side, node)) : std::nullopt;
    };
    std::unordered_map<Hash, int64_t> growth;
    for (const size_t side : {kOld, kNew}) {
      for (const NodeId node : open_[side]) {
        if (const auto hash = family(side, node)) growth[*hash] += side == kNew ? 1 : -1;
      }
    }
    for (const bool by_neighbour : {true, false}) {
      pass(Duplicates::as_far_as_they_go, [&](size_t side, NodeId node) -> std::optional<Hash> {
        const PlacementSnapshot::Node& facts = at(side).nodes[node];
        const auto hash = family(side, node);
        if (!hash || growth[*hash] == 0 || facts.device == kNoDevice) return std::nullopt;
        if (!by_neighbour) return mix(*hash, hash_of(at(side).devices[facts.device].to_string()));
        return facts.reason.code == "grouped" && facts.reason.because != kNoNode
                   ? std::optional(mix(*hash, name(side, facts.reason.because)))
                   : std::nullopt;
      });
    }
  }

  Key by_stem(size_t parts) const {
    return [this, parts](size_t side, NodeId node) { return stem(side, node, parts); };
  }

  void match_graphs() {
    for (const size_t side : {kOld, kNew}) structures_.emplace_back(graph(side));
    if (may_be_renumbered_) {
      match_in_the_same_context();
      pass_by_upstream(Duplicates::skip, SIZE_MAX);
      spread({by_stem(SIZE_MAX)});
    }
    pass(Duplicates::skip, [&](size_t side, NodeId node) { return name_with_inputs(side, node); });
    spread({by_stem(SIZE_MAX)});
    if (may_be_renumbered_) {
      const size_t first = paired_.size();
      pass_by_upstream(Duplicates::skip, 1);
      spread({by_stem(2), by_stem(1)}, first);
    }
    pass_by_name_and_op();
    const std::vector<Key> alike = {by_stem(2), by_stem(1), [&](size_t side, NodeId node) {
                                      return structures_[side].own[node];
                                    }};
    spread(alike);
    const size_t first = paired_.size();
    pass_by_upstream(Duplicates::in_order, 1);
    spread(alike, first);
  }

  // With the stem of so many `parts` of the name.
  void pass_by_upstream(Duplicates duplicates, size_t parts) {
    pass(duplicates, [&](size_t side, NodeId node) -> std::optional<Hash> {
      // One constant is too like another.
      if (graph(side).inputs(node).empty()) return std::nullopt;
      if (parts != SIZE_MAX && is_name_kept(side, node)) return std::nullopt;
      return mix(structures_[side].upstream[node], stem(side, node, parts));
    });
  }

  void match_in_the_same_context() {
    const auto context = [&](size_t side, NodeId node) { return structures_[side].context[node]; };
    pass(Duplicates::skip,
         [&](size_t side, NodeId node) { return mix(context(side, node), name(side, node)); });
    pass(Duplicates::in_order,
         [&](size_t side, NodeId node) { return mix(context(side, node), stem(side, node)); });
    // Without a stem in common, a name that the other side still has is the better evidence.
    pass(Duplicates::in_order, [&](size_t side, NodeId node) {
      const bool is_alone = graph(side).inputs(node).empty() && graph(side).uses(node).empty();
      return is_name_kept(side, node)
                 ? std::nullopt
                 : std::optional(mix(context(side, node), is_alone ? stem(side, node, 1) : 0));
    });
  }

  std::optional<Hash> name_with_inputs(size_t side, NodeId node) const {
    if (graph(side).role(node) == Role::constant || at(side).nodes[node].is_helper)
      return std::nullopt;
    Hash hash = mix(name(side, node), op(side, node));
    for (const Port& input : graph(side).data_inputs(node))
      hash = mix(hash, name(side, input.node));
    return hash;
  }

  // Stands for the node's inputs, as far as they are paired.
  Hash paired_inputs(size_t side, NodeId node) const {
    constexpr size_t kMostCounted = 8;
    const auto inputs = graph(side).data_inputs(node);
    Hash hash = 0;
    for (const Port& input : inputs.first(std::min(inputs.size(), kMostCounted))) {
      const NodeId partner = result_.partners[side][input.node];
      hash = mix(hash, side == kNew || partner == kNoNode ? partner : input.node);
    }
    return hash;
  }

  // Pairs the neighbours of each pair from the `first` on, and then theirs.
  void spread(const std::vector<Key>& keys, size_t first = 0) {
    if (open_[kOld].empty() || open_[kNew].empty()) return;
    for (size_t next = first; next < paired_.size(); ++next) {
      const std::array ends = {paired_[next], result_.partners[kOld][paired_[next]]};
      pair_inputs(ends, keys);
      pair_consumers(ends, keys);
    }
  }

  void pair_inputs(const std::array<NodeId, 2>& ends, const std::vector<Key>& keys) {
    const auto a = graph(kOld).data_inputs(ends[kOld]), b = graph(kNew).data_inputs(ends[kNew]);
    // A saver's inputs are sorted by name.
    const bool saves = graph(kOld).record(ends[kOld]).has(kSortsByName) &&
                       at(kOld).source.value().input.typed.declared_outputs(ends[kOld]).empty();
    if (a.size() != b.size() || saves) return;
    for (size_t i = 0; i < a.size(); ++i) {
      if (!is_open(kOld, a[i].node) || !is_open(kNew, b[i].node)) continue;
      const auto agrees = [&](const Key& key) {
        return key(kOld, a[i].node) == key(kNew, b[i].node);
      };
      if (std::ranges::any_of(keys, agrees)) pair(a[i].node, b[i].node);
    }
  }

  void pair_consumers(const std::array<NodeId, 2>& ends, const std::vector<Key>& keys) {
    Nodes consumers;
    for (const size_t side : {kOld, kNew}) {
      std::vector<NodeId>& list = consumers[side];
      for (const Use& use : graph(side).uses(ends[side])) {
        if (is_open(side, use.consumer)) list.push_back(use.consumer);
      }
      if (list.empty()) return;
      sort_unique(list);
    }
    for (const Key& key : keys) {
      pair_by(consumers, Duplicates::skip, [&](size_t side, NodeId node) {
        return mix(key(side, node).value_or(0), paired_inputs(side, node));
      });
    }
  }

  Matching result_;
  Nodes open_;
  std::vector<NodeId> paired_;  // Old nodes, in the order that they were paired.
  std::vector<Structure> structures_;
  bool may_be_renumbered_ = false;
};

}  // namespace

Matching match_nodes(const PlacementSnapshot& before, const PlacementSnapshot& after) {
  return Matcher(before, after).run();
}

}  // namespace graphplace::diff
