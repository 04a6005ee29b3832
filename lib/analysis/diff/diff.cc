#include "analysis/diff/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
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

class Comparer {
 public:
  Comparer(const PlacementSnapshot& before, const PlacementSnapshot& after)
      : matching_(match_nodes(before, after)), diff_{before, after} {}

  Diff run(const Gate& gate) && {
    unite_devices();
    diff_.causes = find_causes(matching_, diff_);
    weigh_causes();
    list_unpaired(kOld, diff_.removed, diff_.removed_folds);
    list_unpaired(kNew, diff_.added, diff_.added_folds);
    list_renamed();
    compare_variables(matching_, diff_);
    compare_sizes(diff_);
    diff_.partners = std::move(matching_.partners[kNew]);
    diff_.findings = gate.judge(diff_);
    diff_.is_narrowed = !gate.any && !gate.never;
    return std::move(diff_);
  }

 private:
  const PlacementSnapshot& at(size_t side) const { return *matching_.sides[side]; }
  std::vector<DeviceId>& ids(size_t side) {
    return side == kOld ? diff_.before_devices : diff_.after_devices;
  }

  void unite_devices() {
    const auto precedes = [](const DeviceSpec& a, const DeviceSpec& b) {
      const auto order = [](const DeviceSpec& spec) {
        return std::tuple(spec.job(), spec[DeviceSpec::kReplica], spec[DeviceSpec::kTask],
                          spec.type(), spec[DeviceSpec::kIndex]);
      };
      return order(a) < order(b);
    };
    std::vector<DeviceSpec>& all = diff_.devices = at(kOld).devices;
    all.insert(all.end(), at(kNew).devices.begin(), at(kNew).devices.end());
    std::ranges::sort(all, precedes);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    for (const size_t side : {kOld, kNew}) {
      for (const DeviceSpec& spec : at(side).devices)
        ids(side).push_back(std::lower_bound(all.begin(), all.end(), spec, precedes) - all.begin());
    }
    for (const DeviceSpec& spec : all)
      diff_.short_names.push_back(short_name(spec, all.front().host() == all.back().host()));
  }

  void weigh_causes() {
    for (Cause& cause : diff_.causes) {
      Folder folder;
      for (const Pair& node : cause.moved) {
        const Size bytes = diff_.bytes(node);
        cause.bytes += bytes;
        folder.add(at(kNew).names[node.after], bytes, diff_.device_before(node.before),
                   diff_.device_after(node.after));
      }
      cause.folds = folder.folds();
    }
    std::ranges::stable_sort(diff_.causes, [](const Cause& a, const Cause& b) {
      return std::pair(a.bytes.least, a.moved.size()) > std::pair(b.bytes.least, b.moved.size());
    });
  }

  // A log has the bodies of only some functions, and of others than are inlined here.
  bool is_beyond_a_log(size_t side, NodeId node) {
    if (!diff_.has_log()) return false;
    if (at(side).nodes[node].is_inlined) return true;
    if (!at(side).is_log())
      return at(1 - side).arguments.contains(as_argument(at(side).names[node]));
    if (!in_functions_) in_functions_ = names_in_functions(at(1 - side));
    return in_functions_->contains(at(side).names[node]);
  }

  void list_unpaired(size_t side, std::vector<NodeId>& nodes, std::vector<Fold>& folds) {
    Folder folder;
    std::vector<std::string> uncompared;
    for (NodeId node = 0; node < at(side).size(); ++node) {
      if (matching_.partners[side][node] != kNoNode || at(side).nodes[node].is_helper) continue;
      if (is_beyond_a_log(side, node)) {
        uncompared.emplace_back(at(side).names[node]);
        continue;
      }
      nodes.push_back(node);
      folder.add(at(side).names[node], at(side).nodes[node].bytes,
                 side == kOld ? diff_.device_before(node) : kNoDevice,
                 side == kNew ? diff_.device_after(node) : kNoDevice);
    }
    folds = folder.folds();
    if (uncompared.empty()) return;
    diff_.warnings.push_back(
        {"functions_not_compared", uncompared,
         fmt::format("only {} has {} inside or feeding functions, such as '{}'", at(side).file,
                     counted(static_cast<int64_t>(uncompared.size()), "node"), uncompared[0]),
         "none is needed; docs/reference/commands.md says what a log leaves out"});
  }

  void list_renamed() {
    const PlacementSnapshot &before = at(kOld), &after = at(kNew);
    for (NodeId node = 0; node < after.size(); ++node) {
      const NodeId partner = matching_.partners[kNew][node];
      if (partner == kNoNode || after.nodes[node].is_helper || before.nodes[partner].is_helper)
        continue;
      const std::string_view was = before.names[partner], is = after.names[node];
      if (was != is && unnumbered(was) != unnumbered(is)) diff_.renamed.push_back({partner, node});
      // A log has the ops that lowering leaves, and not the file's.
      if (!diff_.has_log() && before.op(partner) != after.op(node))
        diff_.other_op.push_back({partner, node});
    }
  }

  Matching matching_;
  Diff diff_;
  std::optional<std::unordered_set<std::string_view>> in_functions_;
};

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
    if (code.empty() || cause.code == code) count += static_cast<int64_t>(cause.moved.size());
  }
  return count;
}

Size Diff::bytes(const Pair& node) const {
  const bool is_sized_before = before.source && !after.source;
  return is_sized_before ? before.nodes[node.before].bytes : after.nodes[node.after].bytes;
}

Diff compare(const PlacementSnapshot& before, const PlacementSnapshot& after, const Gate& gate) {
  return Comparer(before, after).run(gate);
}

void Folder::add(std::string_view name, Size bytes, DeviceId from, DeviceId to) {
  const std::string_view outermost = name.substr(0, name.find('/'));
  Heap& heap = heaps_.try_emplace({from, to, outermost}, Heap{name, name, {.from = from, .to = to}})
                   .first->second;
  heap.common = common_scope(heap.common, name);
  ++heap.fold.nodes;
  heap.fold.bytes += bytes;
}

std::vector<Fold> Folder::folds() const {
  std::vector<Fold> folds;
  folds.reserve(heaps_.size());
  for (const auto& [key, heap] : heaps_) {
    folds.push_back(heap.fold);
    folds.back().label =
        heap.fold.nodes == 1 ? std::string(heap.first) : fmt::format("{}/*", heap.common);
  }
  std::ranges::stable_sort(folds, [](const Fold& a, const Fold& b) {
    return std::pair(a.bytes.least, a.nodes) > std::pair(b.bytes.least, b.nodes);
  });
  return folds;
}

}  // namespace graphplace::diff
