#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace graphplace::replay {

inline constexpr int64_t kCacheLine = 64;

struct FreeHostMemory {
  int64_t lead = 0;

  void operator()(void* memory) const { std::free(static_cast<char*>(memory) - lead); }
};

using HostMemory = std::unique_ptr<void, FreeHostMemory>;

// Aligned for any vector load. Large blocks ask for huge pages, without which page faults take
// longer than filling the memory does. They start at different places in theirs, or arrays that are
// walked together would compete for the same sets of the cache.
inline HostMemory allocate_host(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  constexpr int64_t kStagger = 137 * kCacheLine;
  static std::atomic<int64_t> blocks = 0;
  const bool large = bytes >= kHugePage / 2;
  const int64_t lead = large ? blocks++ % 8 * kStagger : 0;
  const int64_t unit = large ? kHugePage : kCacheLine;
  const int64_t taken = (bytes + lead) / unit * unit + unit;
  void* memory = std::aligned_alloc(unit, taken);
  if (memory == nullptr) throw std::bad_alloc();
  if (large) madvise(memory, taken, MADV_HUGEPAGE);
  return {static_cast<char*>(memory) + lead, {lead}};
}

// What allocate_host() takes for a block of this size, at most.
constexpr int64_t host_footprint(int64_t bytes) {
  return bytes + (bytes >= (1 << 20) ? (9 << 18) : 2 * kCacheLine);
}

}  // namespace graphplace::replay
