#include "tensorflow/xla/schedule.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>
#include <unordered_map>

namespace graphplace::tf::xla {
namespace {

using Successors = std::vector<std::vector<int32_t>>;

// The schedulers know nothing of overwriting, so a variable's new value counts as any other.
int64_t defined_bytes(const Program& program, const Kernel& kernel) {
  // A tuple of results has a table of their addresses, which breaks ties.
  constexpr int64_t kTableBytes = 16;
  int64_t bytes =
      kernel.outputs.size() > 1 || kernel.opcode == Opcode::convolution ? kTableBytes : 0;
  for (const ValueId output : kernel.outputs)
    bytes = saturating_sum(bytes, program[output].array.bytes());
  return bytes;
}

class ListScheduler {
 public:
  ListScheduler(const Program& program, const Kernels& kernels, const Successors& successors)
      : program_(program),
        kernels_(kernels),
        successors_(successors),
        freed_(kernels.size()),
        waiting_(kernels.size()),
        stamps_(kernels.size()) {
    for (const Kernel& kernel : kernels) {
      for (const ValueId output : kernel.outputs) {
        if (program[output].home == Home::block) unread_[output];
      }
    }
    for (int32_t place = 0; place < std::ssize(kernels); ++place) {
      waiting_[place] = kernels[place].predecessors.size();
      count_reads(place, 1);
    }
    for (const auto& [value, readers] : unread_) note_last_reader(value, readers);
  }

  Schedule run() && {
    for (int32_t place = 0; place < std::ssize(kernels_); ++place) {
      if (waiting_[place] == 0) offer(place);
    }
    Schedule order;
    while (!ready_.empty()) {
      const auto [gain, readers, stamp, place] = ready_.top();
      ready_.pop();
      if (stamp != stamps_[place]) continue;
      order.push_back(place);
      for (const int32_t next : successors_[place]) {
        if (--waiting_[next] == 0) offer(next);
      }
      count_reads(place, -1);
    }
    return order;
  }

 private:
  // Of the readers that have not run: how many, and their places XORed, which names the last.
  struct Readers {
    int32_t count = 0, places = 0;
  };

  void count_reads(int32_t place, int32_t change) {
    for (const Read& read : kernels_[place].reads) {
      const auto found = unread_.find(read.value);
      if (found == unread_.end()) continue;
      Readers& readers = found->second;
      readers.count += change;
      readers.places ^= place;
      if (change > 0) continue;
      note_last_reader(read.value, readers);
      if (readers.count == 1 && waiting_[readers.places] == 0) offer(readers.places);
    }
  }

  void note_last_reader(ValueId value, const Readers& readers) {
    if (readers.count != 1) return;
    freed_[readers.places] = saturating_sum(freed_[readers.places], program_[value].array.bytes());
  }

  // Scalars run at once. Ties go to the kernel with more readers, and then to the newest.
  void offer(int32_t place) {
    const Kernel& kernel = kernels_[place];
    const bool is_scalar =
        kernel.outputs.size() == 1 && program_[kernel.outputs[0]].array.elements == 1;
    const int64_t gain = is_scalar ? std::numeric_limits<int64_t>::max()
                                   : freed_[place] - defined_bytes(program_, kernel);
    ready_.emplace(gain, successors_[place].size(), stamps_[place] = ++clock_, place);
  }

  const Program& program_;
  const Kernels& kernels_;
  const Successors& successors_;
  std::unordered_map<ValueId, Readers> unread_;
  std::vector<int64_t> freed_;
  std::vector<size_t> waiting_;
  std::vector<int64_t> stamps_;  // Of each kernel's latest entry in the queue.
  int64_t clock_ = 0;
  std::priority_queue<std::tuple<int64_t, size_t, int64_t, int32_t>> ready_;
};

// First come the kernels with the most fan-out behind them, and then those with the most bytes.
std::vector<int32_t> depth_first_ranks(const Program& program, const Kernels& kernels,
                                       const Successors& successors) {
  std::vector<std::pair<int64_t, int64_t>> weights(kernels.size());
  int64_t all_bytes = 0;
  for (size_t place = 0; place < kernels.size(); ++place) {
    int64_t fan_out = std::max<int64_t>(std::ssize(successors[place]) - 1, 0);
    int64_t bytes = defined_bytes(program, kernels[place]);
    all_bytes = saturating_sum(all_bytes, bytes);
    for (const int32_t before : kernels[place].predecessors) {
      fan_out += weights[before].first;
      bytes = saturating_sum(bytes, weights[before].second);
    }
    weights[place] = {std::min<int64_t>(fan_out, std::ssize(kernels)), std::min(bytes, all_bytes)};
  }
  std::vector<int32_t> places(kernels.size()), ranks(kernels.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, [&](int32_t a, int32_t b) { return weights[a] > weights[b]; });
  for (int32_t rank = 0; const int32_t place : places) ranks[place] = rank++;
  return ranks;
}

}  // namespace

std::array<Schedule, 3> candidate_schedules(const Program& program, const Kernels& kernels) {
  Successors successors(kernels.size());
  for (int32_t place = 0; place < std::ssize(kernels); ++place) {
    for (const int32_t before : kernels[place].predecessors) successors[before].push_back(place);
  }
  std::vector<int32_t> roots;
  for (int32_t place = 0; place < std::ssize(kernels); ++place) {
    if (successors[place].empty()) roots.push_back(place);
  }
  return {ListScheduler(program, kernels, successors).run(),
          post_order(kernels, roots, depth_first_ranks(program, kernels, successors)),
          post_order(kernels, roots)};
}

}  // namespace graphplace::tf::xla
