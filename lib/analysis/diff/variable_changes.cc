#include <fmt/core.h>

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "analysis/diff/comparison.h"
#include "base/text.h"

namespace graphplace::diff {
namespace {

// Each new variable with its old one, if it has one; then the old ones that are left.
std::vector<VariableChange> pair_entries(const std::vector<CheckpointEntry>& before,
                                         const std::vector<CheckpointEntry>& after,
                                         const Matching& matching, const Diff& diff) {
  // An old log names no ops, so it cannot say which of its nodes are variables.
  const auto is_in_a_log = [&](size_t side, const CheckpointEntry& entry) {
    return diff.has_log() && matching.partners[side][entry.node] != kNoNode;
  };
  // A table has several entries, which pair up in order.
  std::multimap<NodeId, const CheckpointEntry*> by_node;
  std::unordered_set<const CheckpointEntry*> left;
  for (const CheckpointEntry& entry : before) {
    by_node.emplace(entry.node, &entry);
    left.insert(&entry);
  }
  std::vector<VariableChange> pairs;
  for (const CheckpointEntry& entry : after) {
    const auto [first, end] = by_node.equal_range(matching.partners[kNew][entry.node]);
    const CheckpointEntry* old = first == end ? nullptr : by_node.extract(first).mapped();
    left.erase(old);
    if (old != nullptr || !is_in_a_log(kNew, entry)) pairs.push_back({old, &entry});
  }
  // A restore goes by the key, whatever became of the node.
  std::multimap<std::string_view, const CheckpointEntry*> by_key;
  for (const CheckpointEntry& entry : before) {
    if (left.contains(&entry) && !entry.key.empty()) by_key.emplace(entry.key, &entry);
  }
  for (VariableChange& pair : pairs) {
    const auto found = by_key.lower_bound(pair.after->key);
    if (pair.before != nullptr || found == by_key.end() || found->first != pair.after->key)
      continue;
    pair.before = by_key.extract(found).mapped();
    left.erase(pair.before);
  }
  for (const CheckpointEntry& entry : before) {
    if (left.contains(&entry) && !is_in_a_log(kOld, entry)) pairs.push_back({.before = &entry});
  }
  return pairs;
}

// Says whether anything differs.
bool mark_changes(const Diff& diff, VariableChange& change) {
  if (change.before == nullptr || change.after == nullptr) return true;
  const CheckpointEntry &before = *change.before, &after = *change.after;
  if (!diff.before.knows_checkpoint() || !diff.after.knows_checkpoint()) {
    // The names are the best guess at the keys.
    return change.key = diff.before.names[before.node] != diff.after.names[after.node];
  }
  change.key = before.key != after.key;
  change.shape = before.shape != after.shape || before.whole != after.whole;
  change.dtype = before.dtype != after.dtype;
  return change.key || change.shape || change.dtype;
}

using EntriesByKey = std::unordered_map<std::string_view, const CheckpointEntry*>;

// Whether a checkpoint holds the whole that the entry is a slice of, or the slices of the entry.
bool has_in_other_slices(const EntriesByKey& checkpoint, const CheckpointEntry& entry) {
  const auto found = checkpoint.find(entry.key);
  if (entry.key.empty() || found == checkpoint.end()) return false;
  const CheckpointEntry& own = *found->second;
  const auto whole = [](const CheckpointEntry& each) {
    return each.whole.has_rank() ? each.whole : each.shape;
  };
  return (entry.whole.has_rank() || own.whole.has_rank()) && entry.dtype == own.dtype &&
         whole(entry) == whole(own);
}

void compare_resources(const Matching& matching, Diff& diff) {
  const auto &before = diff.before.saved_resources, &after = diff.after.saved_resources;
  if (before && after) {
    for (VariableChange change : pair_entries(*before, *after, matching, diff)) {
      if (mark_changes(diff, change)) diff.variables.push_back(change);
    }
    return;
  }
  const auto& known = before ? before : after;
  if (!known || known->empty() || diff.has_log()) return;
  diff.warnings.push_back(
      {.code = "checkpoint_not_compared",
       .message =
           fmt::format("an earlier graphplace saved {}, so the keys of tables are not compared",
                       before ? diff.after.file : diff.before.file),
       .fix = "save it again, or name its graph"});
}

const char* noun_for(const PlacementSnapshot& side, const CheckpointEntry& entry) {
  return side.record(entry.node).role == Role::variable ? "variable" : "resource";
}

}  // namespace

void compare_variables(const Matching& matching, Diff& diff) {
  EntriesByKey before, after;
  for (const CheckpointEntry& entry : diff.before.variables) before.try_emplace(entry.key, &entry);
  for (const CheckpointEntry& entry : diff.after.variables) after.try_emplace(entry.key, &entry);
  for (VariableChange change :
       pair_entries(diff.before.variables, diff.after.variables, matching, diff)) {
    if (!mark_changes(diff, change)) continue;
    change.restores = (change.before == nullptr || has_in_other_slices(after, *change.before)) &&
                      (change.after == nullptr || has_in_other_slices(before, *change.after));
    diff.variables.push_back(change);
  }
  compare_resources(matching, diff);
}

std::string Diff::describe(const VariableChange& change) const {
  const char* slices = change.restores ? "; only its partitioning differs, so it restores" : "";
  const auto whole = [&](const PlacementSnapshot& side, const CheckpointEntry& entry,
                         const char* fate) {
    const std::string type =
        side.knows_checkpoint()
            ? fmt::format(" ({} {})", dtype_name(entry.dtype), entry.shape.to_string())
            : "";
    return fmt::format("{} '{}'{} is {}{}", noun_for(side, entry), side.names[entry.node], type,
                       fate, slices);
  };
  if (change.before == nullptr) return whole(after, *change.after, "new");
  if (change.after == nullptr) return whole(before, *change.before, "gone");
  const auto key = [&](const PlacementSnapshot& side, const CheckpointEntry& entry) {
    if (!before.knows_checkpoint() || !after.knows_checkpoint())
      return fmt::format("'{}'", side.names[entry.node]);
    return entry.key.empty() ? "none" : fmt::format("'{}'", entry.key);
  };
  std::vector<std::string> parts;
  const auto add = [&](bool differs, const char* what, const std::string& a, const std::string& b) {
    if (differs) parts.push_back(fmt::format("{} {} -> {}", what, a, b));
  };
  add(change.key, "key", key(before, *change.before), key(after, *change.after));
  add(change.shape, "shape", change.before->shape.to_string(), change.after->shape.to_string());
  add(change.dtype, "dtype", dtype_name(change.before->dtype), dtype_name(change.after->dtype));
  return fmt::format("{} '{}': {}{}", noun_for(after, *change.after),
                     after.names[change.after->node], joined(parts), slices);
}

}  // namespace graphplace::diff
