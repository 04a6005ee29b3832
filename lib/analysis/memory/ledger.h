#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <set>
#include <unordered_map>
#include <vector>

#include "analysis/memory/device_memory.h"

namespace graphplace {

using BufferId = int32_t;
// Variables, constants, inputs and handles: never freed or overwritten, and charged elsewhere.
inline constexpr BufferId kResident = -1;
// What an edge on a branch that is not taken carries.
inline constexpr BufferId kDead = -2;

// A step is played with what is certain, and if that leaves anything out with every bound.
enum class Extent : uint8_t { least, most };

// Who holds which buffer, and how much each device has in use.
class Ledger {
 public:
  Ledger(size_t devices, Extent extent) : extent_(extent), accounts_(devices) {}

  // The node whose kernel runs now.
  void start(NodeId node) {
    node_ = node;
    ++position_;
  }

  // The caller holds the new buffer.
  BufferId allocate(Size size, DeviceId device, Port tensor, Purpose purpose);
  // As allocate(), but in the place of a buffer that the caller alone holds, which stays held.
  BufferId overwrite(BufferId old, Port tensor, Purpose purpose);
  BufferId hold(BufferId id);
  void release(BufferId id);
  // From now on it serves another purpose.
  void repurpose(BufferId id, Purpose purpose);
  // It stands for those of `count` turns, until it is freed or overwritten. Only the first call
  // counts.
  void weigh(BufferId id, int64_t count);
  // Memory that is counted elsewhere, though it is not yet in use.
  void credit(DeviceId device, int64_t bytes);
  void leave_out(DeviceId device, Port tensor, bool is_bounded);

  Extent extent() const { return extent_; }
  bool is_sole(BufferId id) const { return id >= 0 && buffers_[id].holders == 1; }
  int64_t bytes(BufferId id) const { return id >= 0 ? buffers_[id].bytes : 0; }
  DeviceId device(BufferId id) const { return buffers_[id].device; }
  Port tensor(BufferId id) const { return buffers_[id].tensor; }

  // The buffers that a list, an array or a stack holds. They are released with it.
  std::deque<BufferId>& items(BufferId id) { return items_[id]; }
  int64_t bytes_with_items(BufferId id) const;

  // Indexed by DeviceId.
  std::vector<Activity> close() &&;

 private:
  static constexpr int64_t kNever = INT64_MAX;

  struct Buffer {
    int64_t bytes;
    DeviceId device;
    int32_t holders;
    Port tensor;
    Purpose purpose, later_purpose;
    int64_t born, repurposed = kNever, freed = kNever;
  };

  struct Account {
    int64_t held = 0, credit = 0, peak_time = 0;
    Activity activity;
  };

  void change(DeviceId device, int64_t bytes);

  Extent extent_;
  std::vector<Account> accounts_;
  std::vector<Buffer> buffers_;
  std::unordered_map<BufferId, std::deque<BufferId>> items_;
  std::unordered_map<BufferId, BufferId> shadows_;  // The rest of what a buffer stands for.
  NodeId node_ = kNoNode;
  int64_t position_ = 0, time_ = 0;
};

}  // namespace graphplace
