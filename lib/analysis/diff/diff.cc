#include "analysis/diff/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <unordered_set>

#include "analysis/diff/comparison.h"
#include "analysis/diff/gate.h"
#include "base/quantities.h"

namespace graphplace::diff {
namespace {

// A log shows the body of a dataset's function when that first runs, under the bare names.
std::unordered_set<std::string_view> names_in_functions(const PlacementSnapshot& side) {
  if (!side.source) return {};
  const auto names = side.framework.names_in_functions(side.source->input.typed.model());
  return {names.begin(), names.end()};
}

// As a function names the argument that it makes of a placeholder.
std::string as_argument(std::string_view placeholder) {
  std::string name;
  for (const unsigned char c : placeholder)
    name += static_cast<char>(std::isalnum(c) != 0 ? std::tolower(c) : '_');
  return name;
}

void unite_devices(Diff& diff) {
  const auto order = [](const DeviceSpec& spec) {
    return std::tuple(spec.job(), spec[DeviceSpec::kReplica], spec[DeviceSpec::kTask], spec.type(),
                      spec[DeviceSpec::kIndex]);
  };
  std::vector<DeviceSpec>& all = diff.devices = diff.before.devices;
  all.insert(all.end(), diff.after.devices.begin(), diff.after.devices.end());
  std::ranges::sort(all, {}, order);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  const auto id_of = [&](const DeviceSpec& spec) {
    return static_cast<DeviceId>(std::ranges::lower_bound(all, order(spec), {}, order) -
                                 all.begin());
  };
  for (const DeviceSpec& spec : diff.before.devices) diff.before_devices.push_back(id_of(spec));
  for (const DeviceSpec& spec : diff.after.devices) diff.after_devices.push_back(id_of(spec));
  for (const DeviceSpec& spec : all)
    diff.short_names.push_back(short_name(spec, all.front().host() == all.back().host()));
}

void weigh_causes(Diff& diff) {
  for (Cause& cause : diff.causes) {
    Folder folder;
    for (const Pair& node : cause.moved) {
      const Size bytes = diff.bytes(node);
      cause.bytes += bytes;
      folder.add(diff.after.names[node.after], bytes, diff.device_before(node.before),
                 diff.device_after(node.after));
    }
    cause.folds = folder.folds();
  }
  std::ranges::stable_sort(diff.causes, std::greater(), [](const Cause& cause) {
    return std::pair(cause.bytes.least, cause.moved.size());
  });
}

// The nodes that only this side has: the removed ones, or the added ones.
void list_unpaired(const Matching& matching, size_t side, Diff& diff) {
  const PlacementSnapshot &own = *matching.sides[side], &other = *matching.sides[1 - side];
  // A log has the bodies of only some functions, and of others than are inlined here.
  std::unordered_set<std::string_view> in_functions;
  if (own.is_log()) in_functions = names_in_functions(other);
  const auto is_beyond_a_log = [&](NodeId node) {
    return own.nodes[node].is_inlined ||
           (own.is_log() ? in_functions.contains(own.names[node])
                         : other.arguments.contains(as_argument(own.names[node])));
  };
  Folder folder;
  std::vector<std::string> uncompared;
  for (NodeId node = 0; node < own.size(); ++node) {
    if (matching.partners[side][node] != kNoNode || own.nodes[node].is_helper) continue;
    if (diff.has_log() && is_beyond_a_log(node)) {
      uncompared.emplace_back(own.names[node]);
      continue;
    }
    (side == kOld ? diff.removed : diff.added).push_back(node);
    folder.add(own.names[node], own.nodes[node].bytes,
               side == kOld ? diff.device_before(node) : kNoDevice,
               side == kNew ? diff.device_after(node) : kNoDevice);
  }
  (side == kOld ? diff.removed_folds : diff.added_folds) = folder.folds();
  if (uncompared.empty()) return;
  diff.warnings.push_back(
      {"functions_not_compared", uncompared,
       fmt::format("only {} has {} inside or feeding functions, such as '{}'", own.file,
                   counted(std::ssize(uncompared), "node"), uncompared[0]),
       "none is needed; docs/reference/commands.md says what a log leaves out"});
}

void list_renamed(Diff& diff) {
  const PlacementSnapshot &before = diff.before, &after = diff.after;
  for (NodeId node = 0; node < after.size(); ++node) {
    const NodeId partner = diff.partners[node];
    if (partner == kNoNode || after.nodes[node].is_helper || before.nodes[partner].is_helper)
      continue;
    const std::string_view was = before.names[partner], is = after.names[node];
    if (was != is && unnumbered(was) != unnumbered(is)) diff.renamed.push_back({partner, node});
    // A log has the ops that lowering leaves, and not the file's.
    if (!diff.has_log() && before.op(partner) != after.op(node))
      diff.other_op.push_back({partner, node});
  }
}

// The deepest scope that each name is, or lies under.
std::string_view common_scope(std::string_view a, std::string_view b) {
  size_t length = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto ends_a_part = [&](std::string_view name) {
    return length == name.size() || name[length] == '/';
  };
  while (length > 0 && !(ends_a_part(a) && ends_a_part(b))) --length;
  return a.substr(0, length);
}

}  // namespace

int64_t Diff::moved_count(std::string_view code) const {
  int64_t count = 0;
  for (const Cause& cause : causes) {
    if (code.empty() || cause.code == code) count += std::ssize(cause.moved);
  }
  return count;
}

Size Diff::bytes(const Pair& node) const {
  const bool is_sized_before = before.source && !after.source;
  return is_sized_before ? before.nodes[node.before].bytes : after.nodes[node.after].bytes;
}

Diff compare(const PlacementSnapshot& before, const PlacementSnapshot& after, const Gate& gate) {
  Matching matching = match_nodes(before, after);
  Diff diff{before, after};
  unite_devices(diff);
  diff.causes = find_causes(matching, diff);
  weigh_causes(diff);
  for (const size_t side : {kOld, kNew}) list_unpaired(matching, side, diff);
  compare_variables(matching, diff);
  compare_sizes(diff);
  diff.layers = compare_layers(before.overview, after.overview);
  diff.partners = std::move(matching.partners[kNew]);
  list_renamed(diff);
  diff.findings = gate.judge(diff);
  diff.is_narrowed = !gate.any && !gate.never;
  return diff;
}

void Folder::add(std::string_view name, Size bytes, DeviceId from, DeviceId to) {
  const std::string_view outermost = name.substr(0, name.find('/'));
  Bucket& bucket =
      buckets_.try_emplace({from, to, outermost}, Bucket{name, name, {.from = from, .to = to}})
          .first->second;
  bucket.common = common_scope(bucket.common, name);
  ++bucket.fold.nodes;
  bucket.fold.bytes += bytes;
}

std::vector<Fold> Folder::folds() const {
  std::vector<Fold> folds;
  folds.reserve(buckets_.size());
  for (const auto& [key, bucket] : buckets_) {
    folds.push_back(bucket.fold);
    folds.back().label =
        bucket.fold.nodes == 1 ? std::string(bucket.first) : fmt::format("{}/*", bucket.common);
  }
  std::ranges::stable_sort(folds, std::greater(), [](const Fold& fold) {
    return std::pair(fold.bytes.least, fold.nodes);
  });
  return folds;
}

}  // namespace graphplace::diff
