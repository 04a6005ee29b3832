#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "tensorflow/executor/containers.h"

// The executor's state for the runs of loops that are under way.
namespace graphplace::tf {

// What a node still waits for, on one iteration.
struct Pending {
  int32_t data = 0, controls = 0;
  bool has_dead = false, has_live = false, is_queued = false;
};

struct Frame;

struct Iteration {
  Frame* frame;
  int64_t number;
  LoopPosition position;
  std::vector<Pending> pending;
  std::vector<BufferId> inputs;
  int64_t unfinished = 0;  // Queued nodes and inner loops.
  std::map<LoopId, std::unique_ptr<Frame>> inner;
};

// One run of a loop.
struct Frame {
  LoopId loop;
  Iteration* parent;
  int64_t iterations = 0, simulated = 0, simulated_in_all = 1;
  int64_t missing_enters = 0, started = 0;
  int64_t skipped_overlap =
      1;  // How many times more iterations it may have in flight than are simulated.
  bool is_dead = false;
  std::deque<std::unique_ptr<Iteration>> open;
  // Each holds its buffer: what every iteration reads, and what the next one will.
  std::vector<std::pair<NodeId, BufferId>> invariants, deferred;
};

struct Task {
  NodeId node;
  Iteration* iteration;
  bool is_woken;  // By a copy from another device.
};

}  // namespace graphplace::tf
