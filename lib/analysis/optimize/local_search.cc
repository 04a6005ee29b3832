#include "analysis/optimize/local_search.h"

#include <cmath>
#include <map>
#include <set>

namespace graphplace::optimize {
namespace {

// A small price on traffic keeps the search from scattering what does not matter.
double strain_of(const Schedule& schedule) {
  constexpr double kPriceOfTraffic = 0.005;
  double traffic = 0;
  for (const Event& event : schedule.events)
    traffic += event.is_kernel() ? 0 : event.end - event.start;
  return schedule.seconds + kPriceOfTraffic * traffic;
}

// The units under each name scope.
std::map<std::string_view, std::vector<UnitId>> scopes_of(const SearchSpace& space) {
  std::map<std::string_view, std::vector<UnitId>> scopes;
  for (const UnitId unit : space.movable) {
    std::string_view name = space.problem.shaped.graph().name(space.units.all[unit].chief);
    do {
      const size_t slash = name.rfind('/');
      scopes[name = name.substr(0, slash == name.npos ? 0 : slash)].push_back(unit);
    } while (!name.empty());
  }
  return scopes;
}

DeviceId commonest_device(const std::vector<UnitId>& units, const Assignment& assignment) {
  std::map<DeviceId, int64_t> counts;
  for (const UnitId unit : units) ++counts[assignment[unit]];
  return std::ranges::max_element(counts,
                                  [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

}  // namespace

LocalSearch::LocalSearch(const SearchSpace& space, FastEvaluator& evaluator, uint64_t seed,
                         std::function<bool()> goes_on)
    : space_(space),
      evaluator_(evaluator),
      random_(seed),
      moves_(space, random_),
      goes_on_(std::move(goes_on)) {}

Candidate LocalSearch::evaluated(Assignment assignment) {
  ++tries_;
  const double seconds = evaluator_.schedule(assignment).seconds,
               excess = evaluator_.excess(assignment);
  return {std::move(assignment), seconds, excess};
}

std::vector<Candidate> LocalSearch::ranked(const std::vector<Assignment>& attempts) {
  std::vector<Candidate> candidates;
  for (const Assignment& attempt : std::set(attempts.begin(), attempts.end())) {
    if (candidates.empty() || !evaluator_.is_out_of_time())
      candidates.push_back(evaluated(attempt));
  }
  std::ranges::stable_sort(
      candidates, [](const Candidate& a, const Candidate& b) { return a.is_better_than(b); });
  return candidates;
}

void LocalSearch::aim_at_memory(const Assignment& assignment, double excess) {
  const std::vector<double>& fullness = evaluator_.fullness();
  const auto fullest = static_cast<DeviceId>(std::ranges::max_element(fullness) - fullness.begin());
  moves_.relieve(excess > 0 ? evaluator_.holdings(assignment, fullest) : std::vector<double>());
}

bool LocalSearch::try_move(Assignment& assignment, int64_t end) {
  constexpr int kMostIdleMoves = 1000;
  if (space_.movable.empty() || evaluator_.work() >= end || !goes_on_()) return false;
  for (int idle = 0; idle < kMostIdleMoves; ++idle) {
    if (!moves_.make(assignment)) continue;
    ++tries_;
    return true;
  }
  return false;
}

double LocalSearch::tolerance(int64_t end, int64_t work) {
  // At first, up to the share of this many units may be lost.
  constexpr double kHeat = 2;
  const double left = static_cast<double>(end - evaluator_.work()) / static_cast<double>(work);
  return 1 + kHeat * left * random_.real() * random_.real() /
                 static_cast<double>(space_.movable.size());
}

Candidate LocalSearch::anneal(const Assignment& start, int64_t work, double penalty) {
  const int64_t end = evaluator_.work() + work;
  Assignment now = start;
  const Schedule& first = evaluator_.schedule(now);
  Candidate best{now, first.seconds, evaluator_.excess(now)};
  const auto factor = [&](double excess) { return excess > 0 ? 1.005 + penalty * excess : 1; };
  double cost = strain_of(first) * factor(best.excess);
  moves_.aim_at(first, evaluator_);
  aim_at_memory(now, best.excess);
  while (try_move(now, end)) {
    const double limit = cost * tolerance(end, work);
    const Schedule& schedule = evaluator_.schedule(now);
    const double strain = strain_of(schedule);
    // Memory is only counted if it could matter.
    const bool is_promising = strain <= limit || schedule.seconds < best.seconds;
    const double excess = is_promising ? evaluator_.excess(now) : 0;
    if (is_promising && std::pair(excess, schedule.seconds) < std::pair(best.excess, best.seconds))
      best = {now, schedule.seconds, excess};
    if (strain * factor(excess) > limit) {
      moves_.undo(now);
      continue;
    }
    cost = strain * factor(excess);
    moves_.aim_at(schedule, evaluator_);
    aim_at_memory(now, excess);
  }
  return best;
}

Candidate LocalSearch::pack(const Assignment& start, int64_t work) {
  const int64_t end = evaluator_.work() + work;
  // What the other devices hold decides whether the fullest can give them more.
  const auto pressure = [&](double excess) {
    double squares = 0;
    for (const DeviceId device : space_.processors)
      squares += evaluator_.fullness()[device] * evaluator_.fullness()[device];
    return excess + std::sqrt(squares / static_cast<double>(space_.processors.size()));
  };
  Assignment now = start;
  Candidate best = evaluated(now);
  double cost = pressure(best.excess);
  moves_.aim_at({}, evaluator_);
  aim_at_memory(now, best.excess);
  while (best.excess > 0 && try_move(now, end)) {
    const double excess = evaluator_.excess(now);
    if (excess < best.excess) best = {now, 0, excess};
    if (pressure(excess) > cost * tolerance(end, work)) {
      moves_.undo(now);
      continue;
    }
    cost = pressure(excess);
    aim_at_memory(now, excess);
  }
  return evaluated(std::move(best.assignment));
}

std::optional<Candidate> LocalSearch::enumerate(const Assignment& start, int64_t work,
                                                bool with_hosts) {
  Assignment now = start;
  std::vector<std::vector<DeviceId>> all_choices;
  int64_t needed = 2 * evaluator_.work_of_schedule();
  for (const UnitId unit : space_.movable) {
    std::vector<DeviceId>& choices = all_choices.emplace_back(space_.units.devices(unit));
    const auto is_cpu = [&](DeviceId device) { return !space_.machine.is_gpu(device); };
    if (!with_hosts && !std::ranges::all_of(choices, is_cpu)) std::erase_if(choices, is_cpu);
    now[unit] = choices.front();
    if ((needed = saturating_product(needed, std::ssize(choices))) > work) return std::nullopt;
  }
  Candidate best = evaluated(start);
  for (std::vector<size_t> digits(space_.movable.size()); goes_on_();) {
    ++tries_;
    const double seconds = evaluator_.schedule(now).seconds;
    if (best.excess > 0 || seconds < best.seconds) {
      Candidate next{now, seconds, evaluator_.excess(now)};
      if (next.is_better_than(best)) best = std::move(next);
    }
    size_t place = 0;
    for (; place < digits.size(); ++place) {
      const std::vector<DeviceId>& choices = all_choices[place];
      digits[place] = (digits[place] + 1) % choices.size();
      now[space_.movable[place]] = choices[digits[place]];
      if (digits[place] != 0) break;
    }
    if (place == digits.size()) break;
  }
  return best;
}

Candidate LocalSearch::tidy(Candidate candidate, int64_t work, double most_seconds) {
  const int64_t end = evaluator_.work() + work;
  std::vector<double> unit_seconds(space_.units.size());
  for (TaskId task = 0; task < space_.tasks.size(); ++task) {
    const UnitId unit = space_.tasks.tasks[task].site;
    unit_seconds[unit] += evaluator_.simulator().seconds(task, candidate.assignment[unit]);
  }
  // Those first whose strays are many and cheap.
  std::vector<std::pair<double, std::vector<UnitId>>> mixed;
  for (auto& [name, units] : scopes_of(space_)) {
    const DeviceId device = commonest_device(units, candidate.assignment);
    double seconds = 0, strays = 0;
    for (const UnitId unit : units) {
      if (candidate.assignment[unit] == device) continue;
      seconds += unit_seconds[unit];
      ++strays;
    }
    if (strays > 0) mixed.emplace_back(seconds / (strays * strays), std::move(units));
  }
  std::ranges::sort(mixed);
  for (size_t i = 0; i < mixed.size() && evaluator_.work() < end && goes_on_(); ++i) {
    Assignment next = candidate.assignment;
    const DeviceId device = commonest_device(mixed[i].second, next);
    for (const UnitId unit : mixed[i].second) {
      if (moves_.allows(unit, device)) next[unit] = device;
    }
    if (next == candidate.assignment) continue;
    ++tries_;
    const double seconds = evaluator_.schedule(next).seconds;
    if (seconds <= most_seconds && evaluator_.excess(next) == 0)
      candidate = {std::move(next), seconds};
  }
  return candidate;
}

}  // namespace graphplace::optimize
