// The search: from the baselines and the placement as it is, to a plan.
#include "analysis/optimize/exact_evaluator.h"
#include "analysis/optimize/local_search.h"
#include "analysis/optimize/plan_writer.h"
#include "analysis/optimize/starts.h"

namespace graphplace::optimize {
namespace {

// In the fast evaluator's units. A small graph gets the work of kLeastNodes.
constexpr int64_t kWorkForEachNode = 36'000, kLeastNodes = 400;
// What a plan with fewer rules may cost, as a share of the step.
constexpr double kPriceOfTidiness = 0.005;
// The last candidate's, two of the written plan, the report's two, and writing the plan. The
// first audit takes longer than the others.
constexpr double kAuditsToFinish = 6, kFirstAuditsToFinish = 4;

class Optimizer {
 public:
  Optimizer(const SearchSpace& space, const Settings& settings)
      : space_(space),
        settings_(settings),
        evaluator_(space),
        search_(space, evaluator_, settings.seed, [this] { return goes_on(); }),
        work_(saturating_product(std::max<int64_t>(space.problem.typed.graph().size(), kLeastNodes),
                                 kWorkForEachNode * settings.effort)) {
    evaluator_.is_out_of_time = [this] { return is_out_of_time(); };
  }

  Optimum run() && {
    // The audits of the start and of the result.
    evaluator_.count_work(2 * work_of_audit(space_));
    try_start();
    try_baselines();
    if (settings_.method == SearchMethod::search && has_bounds() && goes_on()) search();
    if (settings_.stops_at_first_fit) return {.found = best_->exact.figures};
    if (!result_.found.is_placed) write_best();
    result_.lower_bound = lower_bound(space_);
    result_.proposals = space_.proposals;
    result_.has_servers = !space_.constraints.server_job().empty();
    result_.drops_requests = !space_.constraints.cleared().empty();
    result_.method = settings_.method;
    result_.seed = settings_.seed;
    result_.movable_groups = std::ssize(space_.movable);
    result_.groups =
        std::ranges::count_if(space_.units.all, [](const Unit& unit) { return unit.matters; });
    result_.tries = search_.tries();
    return std::move(result_);
  }

 private:
  bool has_fit() const { return best_ && best_->exact.figures.fits(); }

  double seconds_left() const { return settings_.seconds_left ? settings_.seconds_left() : 0; }

  // It leaves time to finish.
  bool is_out_of_time() {
    result_.is_cut_short |= settings_.seconds_left && seconds_left() <= result_.finishing_seconds;
    return result_.is_cut_short;
  }

  // Finishing is taken to last as long as so many audits like this one.
  template <class Audit>
  Evaluation timed(double audits, const Audit& audit) {
    const double before = seconds_left();
    Evaluation exact = audit();
    result_.finishing_seconds = audits * (before - seconds_left());
    return exact;
  }

  bool goes_on() {
    constexpr int64_t kReports = 200;
    if (settings_.progress && evaluator_.work() >= next_report_) {
      next_report_ = evaluator_.work() + work_ / kReports;
      settings_.progress(
          std::min(static_cast<double>(evaluator_.work()) / static_cast<double>(work_), 1.0),
          has_fit() ? std::optional(best_->exact.figures.seconds) : std::nullopt);
    }
    return !is_out_of_time() && !(settings_.stops_at_first_fit && has_fit());
  }

  // No placement bounds a size that has no bound.
  bool has_bounds() const {
    for (const StepMemory& step : best_->exact.memory.steps) {
      for (const Pool& pool : step.pools) {
        if (!pool.bytes.most && !has_fit()) return false;
      }
    }
    return true;
  }

  void offer(const Assignment& assignment, Evaluation exact) {
    if (!best_ || exact.is_better_than(best_->exact))
      best_ = Finalist{assignment, std::move(exact)};
  }

  void try_start() {
    const Problem& problem = space_.problem;
    Evaluation start =
        timed(kFirstAuditsToFinish, [&] { return evaluate_exactly(space_, problem.plan); });
    result_.start = start.figures;
    if (const Figures& figures = start.figures; figures.peak.most > 0 && figures.needed.most) {
      // A part of a graph has fewer tensors to fill its holes with, so it gets half as much again.
      constexpr double kMostOverhead = 0.15;
      const double share =
          static_cast<double>(*figures.needed.most) / static_cast<double>(*figures.peak.most) - 1;
      evaluator_.expect_overhead(1 + std::min(1.5 * share, kMostOverhead));
    }
    if (!start.figures.is_placed || settings_.method != SearchMethod::search) return;
    Assignment assignment = space_.all_on(space_.processors[0]);
    bool keeps_rules = true;
    for (UnitId unit = 0; unit < space_.units.size(); ++unit) {
      const NodeId chief = space_.units.all[unit].chief;
      if (chief == kNoNode || !space_.units.all[unit].matters) continue;
      const DeviceId device = start.devices[problem.placed_node(chief)];
      assignment[unit] = space_.nearest(unit, device);
      keeps_rules &= assignment[unit] == device;
    }
    starts_.push_back(search_.evaluated(assignment));
    if (keeps_rules) offer(assignment, std::move(start));
  }

  void try_baselines() {
    for (const SearchMethod method :
         {SearchMethod::one_device, SearchMethod::layers, SearchMethod::earliest_first}) {
      if (settings_.stops_at_first_fit && has_fit()) return;
      const bool counts = settings_.method == SearchMethod::search || settings_.method == method;
      if ((best_ || !counts) && is_out_of_time()) continue;
      Finalist best = find_baseline(method, space_, evaluator_, search_);
      result_.baselines.push_back({method, best.exact.figures});
      starts_.push_back(search_.evaluated(best.assignment));
      if (counts) offer(best.assignment, std::move(best.exact));
    }
  }

  double promise(const Candidate& candidate) const {
    return candidate.seconds * (1 + penalty_ * candidate.excess);
  }

  void keep_most_promising(std::vector<Candidate>& candidates, size_t count) const {
    std::ranges::stable_sort(candidates,
                             [&](const auto& a, const auto& b) { return promise(a) < promise(b); });
    const auto is_same = [](const auto& a, const auto& b) { return a.assignment == b.assignment; };
    candidates.erase(std::unique(candidates.begin(), candidates.end(), is_same), candidates.end());
    candidates.resize(std::min(count, candidates.size()));
  }

  // Fewer devices than there are, and each start with its gradients spread.
  void add_starts() {
    const std::span<const DeviceId> all = space_.processors;
    for (size_t count = 2; count < all.size() && goes_on(); count += 1 + count / 4)
      starts_.push_back(search_.ranked(layer_splits(space_, evaluator_, all.first(count))).front());
    for (size_t i = 0, count = starts_.size(); i < count && goes_on(); ++i) {
      starts_.push_back(
          search_.evaluated(with_gradients_spread(space_, evaluator_, starts_[i].assignment)));
    }
  }

  // The fastest start that overflows may need only a little to fit.
  void add_packed_start() {
    const auto rank = [](const Candidate& start) {
      constexpr double kFarMiss = 0.3;
      return std::pair(start.excess == 0 || start.excess > kFarMiss, start.seconds);
    };
    const Candidate& fastest =
        *std::ranges::min_element(starts_, [&](auto& a, auto& b) { return rank(a) < rank(b); });
    if (!rank(fastest).first)
      starts_.push_back(search_.anneal(fastest.assignment, share(0.06), penalty_));
  }

  // Holds the candidate against `memory`, and tells the fast evaluator how far off it was.
  bool audit(Candidate& candidate) {
    if (evaluator_.excess(candidate.assignment) > 0 && evaluator_.spills()) return false;
    if (is_out_of_time() && std::exchange(has_audited_late_, true)) return false;
    Evaluation exact =
        timed(kAuditsToFinish, [&] { return realised(space_, evaluator_, candidate.assignment); });
    const bool fits = exact.figures.fits();
    if (exact.figures.is_placed) {
      if (!fits && candidate.excess == 0) margin_ = std::max(2 * margin_, 0.002);
      evaluator_.correct(candidate.assignment, exact.memory, fits ? 0 : margin_);
    }
    offer(candidate.assignment, std::move(exact));
    candidate = search_.evaluated(std::move(candidate.assignment));
    return fits;
  }

  int64_t share(double part) const {
    return static_cast<int64_t>(static_cast<double>(work_) * part);
  }

  // Again if the fast evaluator was wrong about what fits.
  bool search_exhaustively(bool with_hosts) {
    constexpr int kMostPasses = 3;
    for (int pass = 0; pass < kMostPasses; ++pass) {
      auto found = search_.enumerate(best_->assignment, share(0.5), with_hosts);
      if (!found) return false;
      starts_.push_back(*found);
      if (const bool seems_to_fit = found->excess == 0; audit(*found) == seems_to_fit)
        return !result_.is_cut_short;
    }
    return false;
  }

  // The more promising half of the starts goes on to each next round.
  Candidate race_starts(int64_t work) {
    std::vector<Candidate> runners = starts_;
    for (const size_t count : {6, 3}) {
      keep_most_promising(runners, count);
      for (Candidate& runner : runners)
        runner = search_.anneal(runner.assignment, work / 2 / std::ssize(runners), penalty_);
      penalty_ *= 1.5;
    }
    keep_most_promising(runners, 1);
    return runners[0];
  }

  // Gives up time for room, in turn with and without regard to time. After a clear miss it begins
  // anew, from the next of the starts.
  bool make_fit(Candidate& now, size_t rounds) {
    constexpr double kNearMiss = 0.025;
    Candidate from = now;
    for (size_t round = 0; round < rounds && goes_on(); ++round) {
      from = round % 3 == 1 ? search_.pack(from.assignment, share(0.05))
                            : search_.anneal(from.assignment, share(0.12), penalty_);
      const bool is_near = from.excess < kNearMiss, fits = is_near && audit(from);
      if (fits || from.excess < now.excess) now = from;
      if (fits) return true;
      if (!is_near && round % 3 != 0) from = starts_[round % starts_.size()];
    }
    return false;
  }

  // The fast evaluator is then exact for it.
  Candidate best_candidate() {
    if (best_->exact.figures.is_placed)
      evaluator_.correct(best_->assignment, best_->exact.memory, 0);
    return search_.evaluated(best_->assignment);
  }

  int64_t work_left(double part) const {
    return static_cast<int64_t>(
        part * static_cast<double>(std::max(work_ - evaluator_.work(), work_ / 8)));
  }

  void search() {
    constexpr size_t kRoundsForAnyFit = 9, kRoundsOfRepair = 2;
    best_candidate();
    result_.is_exhaustive = search_exhaustively(true);
    if (result_.is_exhaustive) return;
    if (goes_on()) search_exhaustively(false);
    add_starts();
    if (!goes_on()) return;
    add_packed_start();
    Candidate now = race_starts(work_left(0.35));
    // Long loops make an audit dear, and then one at the end has to do.
    const bool can_wait = has_fit() && now.excess == 0 && work_of_audit(space_) > share(0.08);
    if (!can_wait && !audit(now) &&
        !make_fit(now, has_fit() ? kRoundsOfRepair : kRoundsForAnyFit)) {
      if (!has_fit() && !audit(now)) return;
      now = best_candidate();
    }
    if (!goes_on()) return;
    penalty_ *= 4;
    now = search_.anneal(now.assignment, work_left(0.85), penalty_);
    if (!audit(now)) make_fit(now, kRoundsOfRepair);
    if (has_fit() && goes_on()) tidy();
  }

  // Writes the result, if a tidier plan is good enough.
  void tidy() {
    const Candidate before = best_candidate();
    const Candidate after =
        search_.tidy(before, share(0.08), before.seconds * (1 + kPriceOfTidiness));
    if (after.assignment == before.assignment) return;
    WrittenPlan plan = write_plan(space_, space_.node_devices(after.assignment), Fidelity::figures);
    const Figures figures = evaluate_exactly(space_, parsed(plan)).figures;
    if (!is_good_enough(figures, 2 * kPriceOfTidiness)) return;
    result_.plan = std::move(plan);
    result_.found = figures;
  }

  // Whether it can stand in for the best: nearly as fast, and no slower than what it is shown
  // beside.
  bool is_good_enough(const Figures& figures, double loss) const {
    const Figures& best = best_->exact.figures;
    if (!figures.is_placed || figures.verdict > best.verdict || figures.shortfall > best.shortfall)
      return false;
    const auto is_overtaken_by = [&](const Figures& other) {
      return other.fits() && best.seconds <= other.seconds && other.seconds < figures.seconds;
    };
    return figures.seconds <= best.seconds * (1 + loss) && !is_overtaken_by(result_.start) &&
           std::ranges::none_of(result_.baselines, [&](const Baseline& each) {
             return is_overtaken_by(each.figures);
           });
  }

  void write_best() {
    const std::vector<DeviceId> devices = best_->exact.figures.is_placed
                                              ? best_->exact.devices
                                              : space_.node_devices(best_->assignment);
    Evaluation exact;
    for (const Fidelity fidelity : {Fidelity::figures, Fidelity::nodes}) {
      result_.plan = write_plan(space_, devices, fidelity);
      exact = evaluate_exactly(space_, parsed(result_.plan));
      if (is_good_enough(exact.figures, 0)) break;
    }
    result_.found = exact.figures;
    if (exact.figures.is_placed && exact.figures.shortfall > 0 && has_bounds())
      result_.shortfall = find_shortfall(space_, evaluator_, best_->assignment, exact.memory);
  }

  const SearchSpace& space_;
  const Settings& settings_;
  FastEvaluator evaluator_;
  LocalSearch search_;
  int64_t work_, next_report_ = 0;
  double penalty_ = 2, margin_ = 0;
  bool has_audited_late_ = false;
  std::vector<Candidate> starts_;
  std::optional<Finalist> best_;
  Optimum result_;
};

}  // namespace

Optimum find_plan(const Problem& problem, const Settings& settings) {
  const PlacementConstraints constraints(problem);
  if (constraints.has_errors())
    return {.plan = {plan_text(nullptr, constraints.cleared(), {})}, .seed = settings.seed};
  const SearchSpace space(problem, constraints);
  return Optimizer(space, settings).run();
}

}  // namespace graphplace::optimize
