#include <ucontext.h>

#include <memory>
#include <vector>

#include "replay/simulated_gpu/launch.h"

namespace graphplace::replay::cuda {
namespace {

constexpr size_t kStack = 64 << 10;

// makecontext() passes nothing but integers.
struct {
  const std::function<void(int)>* body = nullptr;
  int size = 0, running = 0, finished = 0;
  ucontext_t caller{};
  std::array<ucontext_t, kBlockThreads> lanes{};
} team;

// A lane that has ended goes on to the next, and the last back to the caller.
void enter() {
  (*team.body)(team.running);
  ++team.finished;
  ++team.running;
}

}  // namespace

void wait_for_team() {
  ucontext_t& own = team.lanes[team.running];
  team.running = (team.running + 1) % team.size;
  swapcontext(&own, team.finished > 0 ? &team.caller : &team.lanes[team.running]);
}

void run_in_lockstep(int size, const std::function<void(int)>& lane_body) {
  static std::vector<char> stacks(kBlockThreads * kStack);
  team.body = &lane_body;
  team.size = size;
  team.running = team.finished = 0;
  for (int lane = 0; lane < size; ++lane) {
    ucontext_t& context = team.lanes[lane];
    getcontext(&context);
    context.uc_stack = {.ss_sp = &stacks[lane * kStack], .ss_size = kStack};
    context.uc_link = lane + 1 < size ? &team.lanes[lane + 1] : &team.caller;
    makecontext(&context, enter, 0);
  }
  swapcontext(&team.caller, team.lanes.data());
  if (team.finished != size)
    throw std::logic_error("some threads of a team wait for others that ended");
}

}  // namespace graphplace::replay::cuda
