#include "analysis/optimize/moves.h"

#include <cctype>
#include <map>
#include <numeric>
#include <string>

namespace graphplace::optimize {
namespace {

// A unit with more edges than this is a hub, which ties nothing together.
constexpr size_t kMostEdgesFollowed = 64;

std::string without_numbers(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    const bool is_digit = std::isdigit(static_cast<unsigned char>(c)) != 0;
    if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : c;
  }
  return pattern;
}

}  // namespace

Moves::Moves(const SearchSpace& space, Random& random)
    : space_(space),
      random_(random),
      is_movable_(space.units.size()),
      edges_(space.units.size()),
      by_layer_(space.movable),
      by_name_(space.movable) {
  for (const UnitId unit : space.movable) is_movable_[unit] = true;
  std::ranges::stable_sort(by_layer_, [&](UnitId a, UnitId b) {
    return space.layers.of_unit[a] < space.layers.of_unit[b];
  });
  std::ranges::sort(by_name_, [&](UnitId a, UnitId b) { return name(a) < name(b); });
  connect_units();
  find_twins();
}

std::string_view Moves::name(UnitId unit) const {
  return space_.problem.shaped.graph().name(space_.units.all[unit].chief);
}

void Moves::connect_units() {
  const Machine& machine = space_.machine;
  const DeviceId one = space_.processors.front(), other = space_.processors.back();
  const DeviceId from = machine.memory(one, false), to = machine.memory(other, one == other);
  const TaskGraph& tasks = space_.tasks;
  std::map<std::pair<UnitId, UnitId>, double> seconds;
  for (TaskId task = 0; task < tasks.size(); ++task) {
    for (const TaskGraph::Input& input : tasks.inputs_of(task)) {
      const TaskGraph::Value& value = tasks.values[input.value];
      const TaskGraph::Task& producer = tasks.tasks[value.producer];
      if (value.is_on_host || input.is_on_host || producer.site == tasks.tasks[task].site) continue;
      seconds[{producer.site, tasks.tasks[task].site}] +=
          producer.weight * machine.transfer_seconds(from, to, static_cast<double>(value.bytes));
    }
  }
  for (const auto& [ends, cost] : seconds) {
    edges_[ends.first].push_back({ends.second, cost, true});
    edges_[ends.second].push_back({ends.first, cost, false});
  }
}

void Moves::find_twins() {
  std::map<std::pair<std::string, int64_t>, int32_t> ids;
  family_.resize(space_.units.size());
  for (const UnitId unit : by_layer_) {
    const Unit& own = space_.units.all[unit];
    const int64_t size =
        saturating_sum(own.variable_bytes, space_.model.work().of(own.chief).cost.bytes);
    const auto [entry, is_new] = ids.try_emplace({without_numbers(name(unit)), size}, ids.size());
    if (is_new) families_.emplace_back();
    families_[family_[unit] = entry->second].push_back(unit);
  }
}

void Moves::aim_at(const Schedule& schedule, const FastEvaluator& evaluator) {
  const TaskGraph& tasks = evaluator.tasks();
  critical_.clear();
  critical_sums_.clear();
  const auto add = [&](int32_t site, DeviceId to, double seconds) {
    if (!is_movable_[evaluator.unit_of_site(site)]) return;
    critical_.push_back({evaluator.unit_of_site(site), to});
    critical_sums_.push_back(seconds + (critical_sums_.empty() ? 0 : critical_sums_.back()));
  };
  for (EventId id = schedule.last; id != kNoEvent; id = schedule.events[id].cause) {
    const Event& event = schedule.events[id];
    const double seconds = event.end - event.start;
    if (event.is_kernel()) {
      add(tasks.tasks[event.subject].site, kNoDevice, seconds);
      continue;
    }
    add(tasks.tasks[tasks.values[event.subject].producer].site, event.to, seconds);
    const auto readers = evaluator.simulator().readers().of(event.subject);
    add(readers[random_.below(readers.size())].site, event.from, seconds);
  }
}

void Moves::relieve(const std::vector<double>& holdings) {
  memory_sums_.clear();
  if (holdings.empty()) return;
  for (const UnitId unit : space_.movable) memory_sums_.push_back(holdings[unit]);
  std::partial_sum(memory_sums_.begin(), memory_sums_.end(), memory_sums_.begin());
}

Moves::Focus Moves::pick_focus(const Assignment& assignment) {
  Focus focus{random_.among(space_.movable)};
  if (!memory_sums_.empty() && memory_sums_.back() > 0 && random_.chance(0.6)) {
    focus = {space_.movable[random_.by_weight(memory_sums_)]};
  } else if (!critical_.empty() && random_.chance(0.85)) {
    focus = critical_[random_.by_weight(critical_sums_)];
  }
  if (focus.to == kNoDevice || focus.to == assignment[focus.unit] || !allows(focus.unit, focus.to))
    focus.to = pick_target(focus.unit, assignment);
  return focus;
}

DeviceId Moves::pick_target(UnitId unit, const Assignment& assignment) {
  constexpr int kTries = 8;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const double way = random_.real();
    const DeviceId target =
        way < 0.3 && !edges_[unit].empty()   ? assignment[random_.among(edges_[unit]).other]
        : way < 0.97 && attempt + 1 < kTries ? random_.among(space_.processors)
                                             : random_.among(space_.units.devices(unit));
    if (target != assignment[unit] && allows(unit, target)) return target;
  }
  return kNoDevice;
}

Moves::Recipe Moves::pick_recipe() {
  constexpr Region kRegions[] = {Region::alone,    Region::alone,      Region::alone,
                                 Region::upstream, Region::downstream, Region::downstream,
                                 Region::around,   Region::around,     Region::layers,
                                 Region::scope,    Region::exchange};
  constexpr size_t kLargestGrowth = 32, kDeepestScope = 3;
  const Region region = kRegions[random_.below(std::size(kRegions))];
  const size_t size = region == Region::scope    ? 1 + random_.below(kDeepestScope)
                      : region >= Region::layers ? random_.any_size(space_.layers.count)
                                                 : random_.any_size(kLargestGrowth);
  return {region, size, random_.chance(0.5), random_.chance(0.7)};
}

bool Moves::move(UnitId unit, DeviceId to, Assignment& assignment) {
  if (assignment[unit] == to || !allows(unit, to)) return false;
  undo_.emplace_back(unit, std::exchange(assignment[unit], to));
  return true;
}

double Moves::gain(UnitId unit, DeviceId to, const Assignment& assignment) const {
  double saved = 0;
  for (const Edge& edge : edges_[unit]) {
    if (assignment[edge.other] == to) saved += edge.seconds;
    if (assignment[edge.other] == assignment[unit]) saved -= edge.seconds;
  }
  return saved;
}

// Adds the neighbour that costs the least traffic, again and again.
void Moves::grow(const Recipe& recipe, Focus focus, Assignment& assignment) {
  const DeviceId from = assignment[focus.unit];
  std::vector<UnitId> border;
  UnitId next = focus.unit;
  for (size_t added = 0; move(next, focus.to, assignment) && added < recipe.size; ++added) {
    for (size_t i = 0; edges_[next].size() <= kMostEdgesFollowed && i < edges_[next].size(); ++i) {
      const Edge& edge = edges_[next][i];
      if ((recipe.region == Region::around ||
           edge.is_outgoing == (recipe.region == Region::downstream)) &&
          edges_[edge.other].size() <= kMostEdgesFollowed && allows(edge.other, focus.to)) {
        border.push_back(edge.other);
      }
    }
    std::erase_if(border, [&](UnitId unit) { return assignment[unit] != from; });
    double most = 0;
    for (size_t i = 0; i < border.size(); ++i) {
      const double saved = gain(border[i], focus.to, assignment);
      if (i == 0 || saved > most) std::tie(next, most) = std::pair(border[i], saved);
    }
  }
}

void Moves::move_layers(const Recipe& recipe, Focus focus, Assignment& assignment) {
  const std::vector<int32_t>& layer = space_.layers.of_unit;
  const DeviceId from = assignment[focus.unit];
  const auto count = static_cast<int32_t>(recipe.size);
  const int32_t first = layer[focus.unit] - (recipe.goes_back ? count - 1 : 0);
  auto unit = std::partition_point(by_layer_.begin(), by_layer_.end(),
                                   [&](UnitId each) { return layer[each] < first; });
  for (; unit != by_layer_.end() && layer[*unit] < first + count; ++unit) {
    if (assignment[*unit] == from) {
      move(*unit, focus.to, assignment);
    } else if (recipe.region == Region::exchange && assignment[*unit] == focus.to) {
      move(*unit, from, assignment);
    }
  }
}

void Moves::move_scope(const Recipe& recipe, Focus focus, Assignment& assignment) {
  std::string_view scope = name(focus.unit);
  for (size_t level = 0, slash = 0; level < recipe.size; ++level) {
    if ((slash = scope.rfind('/', scope.size() - 2)) != scope.npos)
      scope = scope.substr(0, slash + 1);
  }
  const DeviceId from = assignment[focus.unit];
  auto unit = std::partition_point(by_name_.begin(), by_name_.end(),
                                   [&](UnitId each) { return name(each) < scope; });
  for (; unit != by_name_.end() && name(*unit).starts_with(scope); ++unit) {
    if (assignment[*unit] == from) move(*unit, focus.to, assignment);
  }
}

// Takes along the neighbours of the moves from `first` on, where that saves traffic.
void Moves::settle(size_t first, DeviceId from, DeviceId to, Assignment& assignment) {
  constexpr size_t kMostTakenAlong = 64;
  const size_t limit = undo_.size() + kMostTakenAlong;
  for (size_t i = first; i < std::min(undo_.size(), limit); ++i) {
    const std::vector<Edge>& edges = edges_[undo_[i].first];
    for (size_t k = 0; edges.size() <= kMostEdgesFollowed && k < edges.size(); ++k) {
      const UnitId other = edges[k].other;
      if (assignment[other] == from && edges_[other].size() <= kMostEdgesFollowed &&
          gain(other, to, assignment) > 0) {
        move(other, to, assignment);
      }
    }
  }
}

void Moves::apply(const Recipe& recipe, Focus focus, Assignment& assignment) {
  if (focus.to == kNoDevice) return;
  const size_t first = undo_.size();
  const DeviceId from = assignment[focus.unit];
  if (recipe.region == Region::alone) {
    move(focus.unit, focus.to, assignment);
  } else if (recipe.region == Region::scope) {
    move_scope(recipe, focus, assignment);
  } else {
    recipe.region >= Region::layers ? move_layers(recipe, focus, assignment)
                                    : grow(recipe, focus, assignment);
  }
  if (recipe.settles) settle(first, from, focus.to, assignment);
}

bool Moves::make(Assignment& assignment) {
  undo_.clear();
  const Focus focus = pick_focus(assignment);
  const DeviceId from = assignment[focus.unit];
  const Recipe recipe = pick_recipe();
  apply(recipe, focus, assignment);
  if (undo_.empty()) return false;
  const double more = random_.real();
  if (more < 0.35 && recipe.region < Region::layers) {
    for (const UnitId twin : families_[family_[focus.unit]]) {
      if (assignment[twin] == from) apply(recipe, {twin, focus.to}, assignment);
    }
  } else if (more > 0.85) {
    // Something else may have to make room.
    const UnitId other = random_.among(space_.movable);
    apply(pick_recipe(),
          {other, assignment[other] == focus.to ? from : pick_target(other, assignment)},
          assignment);
  }
  return true;
}

void Moves::undo(Assignment& assignment) {
  for (; !undo_.empty(); undo_.pop_back()) assignment[undo_.back().first] = undo_.back().second;
}

}  // namespace graphplace::optimize
