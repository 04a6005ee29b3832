#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/optimize/moves.h"

namespace graphplace::optimize {

// An assignment, as the fast evaluator sees it.
struct Candidate {
  Assignment assignment;
  double seconds = 0, excess = 0;

  bool is_better_than(const Candidate& other) const {
    return std::pair(excess, seconds) < std::pair(other.excess, other.seconds);
  }
};

// Improves assignments, until the fast evaluator has done a given amount of work.
class LocalSearch {
 public:
  // `goes_on` is asked before each try.
  LocalSearch(const SearchSpace& space, FastEvaluator& evaluator, uint64_t seed,
              std::function<bool()> goes_on);

  int64_t tries() const { return tries_; }

  Candidate evaluated(Assignment assignment);
  // Best first, and each once.
  std::vector<Candidate> ranked(const std::vector<Assignment>& attempts);

  // Simulated annealing. An overflow of a whole capacity multiplies the time by `penalty`.
  Candidate anneal(const Assignment& start, int64_t work, double penalty);

  // The same for memory alone, until it fits.
  Candidate pack(const Assignment& start, int64_t work);

  // The best of all that differ from `start` in units that matter; nothing if they are too many.
  // Unless `with_hosts`, a unit that can take a GPU does.
  std::optional<Candidate> enumerate(const Assignment& start, int64_t work, bool with_hosts);

  // Gives whole name scopes one device, while it fits and takes at most `most_seconds`.
  Candidate tidy(Candidate candidate, int64_t work, double most_seconds);

 private:
  // Right after the fast evaluator has given `excess`.
  void aim_at_memory(const Assignment& assignment, double excess);
  // Whether a move was made, before the fast evaluator's work has reached `end`.
  bool try_move(Assignment& assignment, int64_t end);
  // By what factor the next move may be worse.
  double tolerance(int64_t end, int64_t work);

  const SearchSpace& space_;
  FastEvaluator& evaluator_;
  Random random_;
  Moves moves_;
  std::function<bool()> goes_on_;
  int64_t tries_ = 0;
};

}  // namespace graphplace::optimize
