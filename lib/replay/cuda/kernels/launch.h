#pragma once

#include <cstdint>

#include "replay/cuda/gpu_job.h"

// The files of this folder are plain C++ but for what this header gives them. So the tests compile
// them for the host, with a header of their own that gives the same:
//
//   launch(count, body)              calls body(i) for each i, on a thread of its own
//   launch_teams<Team>(count, body)  calls body(team, i) on each thread of a Warp or a Block
//   team.lane(), Team::kSize         which of the team's threads this is
//   team.combined<C>(value)          all of their values, combined by C::combine; each must call it
//   add_atomically(place, value), add_both_atomically(place, first, second)
#ifdef GRAPHPLACE_LAUNCH_HEADER
#include GRAPHPLACE_LAUNCH_HEADER
#else
#include "replay/cuda/nvidia/launch.h"
#endif

namespace graphplace::replay::cuda {

template <class Body>
void add_launch(GpuJob& job, int64_t count, const Body& body) {
  job.add_step([count, body] { launch(count, body); });
}

template <class Team, class Body>
void add_team_launch(GpuJob& job, int64_t count, const Body& body) {
  job.add_step([count, body] { launch_teams<Team>(count, body); });
}

// A warp for each row, or a block if they are long.
template <class Body>
void add_launch_by_row(GpuJob& job, int64_t rows, int64_t columns, const Body& body) {
  constexpr int64_t kWidestForWarp = 1024;
  (columns <= kWidestForWarp ? add_team_launch<Warp, Body>
                             : add_team_launch<Block, Body>)(job, rows, body);
}

}  // namespace graphplace::replay::cuda
