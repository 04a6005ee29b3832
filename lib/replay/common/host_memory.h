#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace graphplace::replay {

struct FreeHostMemory {
  void operator()(void* memory) const { std::free(memory); }
};

using HostMemory = std::unique_ptr<void, FreeHostMemory>;

// Aligned for any vector load. Large blocks ask for huge pages, without which page faults take
// longer than filling the memory does.
inline HostMemory allocate_host(int64_t bytes) {
  constexpr int64_t kCacheLine = 64;
  constexpr int64_t kLargestPage = 64 << 10;
  constexpr int64_t kHugePage = 2 << 20;
  const bool large = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? kLargestPage : kCacheLine, bytes) != 0) {
    throw std::bad_alloc();
  }
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  return HostMemory(memory);
}

}  // namespace graphplace::replay
