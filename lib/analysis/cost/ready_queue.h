#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace graphplace {

// The earliest first, ties by subject and then by tag. A search spends half its time here, so each
// entry is one number, which is compared without a branch.
class ReadyQueue {
 public:
  struct Entry {
    double time;  // Not negative, so its bits order it.
    int32_t subject;
    uint32_t tag;
  };

  bool empty() const { return keys_.empty(); }

  void push(const Entry& entry) {
    keys_.emplace_back();
    rise(keys_.size() - 1, Key{std::bit_cast<uint64_t>(entry.time)} << 64 |
                               static_cast<uint64_t>(entry.subject) << 32 | entry.tag);
  }

  Entry pop() {
    const Key first = keys_.front(), last = keys_.back();
    const size_t size = keys_.size() - 1;
    size_t hole = 0;
    // The last entry is still in place, so a right child can always be read.
    for (size_t child = 1; child < size; child = 2 * hole + 1) {
      child += keys_[child + 1] < keys_[child] ? 1 : 0;
      if (child == size) break;
      keys_[hole] = keys_[child];
      hole = child;
    }
    rise(hole, last);
    keys_.pop_back();
    return {std::bit_cast<double>(static_cast<uint64_t>(first >> 64)),
            static_cast<int32_t>(first >> 32), static_cast<uint32_t>(first)};
  }

 private:
  using Key = __uint128_t;

  void rise(size_t hole, Key key) {
    for (; hole > 0 && key < keys_[(hole - 1) / 2]; hole = (hole - 1) / 2)
      keys_[hole] = keys_[(hole - 1) / 2];
    keys_[hole] = key;
  }

  std::vector<Key> keys_;
};

}  // namespace graphplace
