#include "replay/contention.h"

#include <filesystem>
#include <fstream>

namespace graphplace::replay {

std::optional<double> waiting_share() {
  double running = 0, waiting = 0;
  std::error_code missing;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", missing)) {
    double ran = 0, waited = 0;
    std::ifstream(thread.path() / "schedstat") >> ran >> waited;
    running += ran;
    waiting += waited;
  }
  // Over a shorter time, starting the threads decides the share.
  constexpr double kEnoughNanoseconds = 5e8;
  if (running + waiting < kEnoughNanoseconds) return std::nullopt;
  return waiting / (running + waiting);
}

}  // namespace graphplace::replay
