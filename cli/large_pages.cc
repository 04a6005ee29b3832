// Asks the kernel for large pages behind large arrays. For a graph of a million nodes, small pages
// cost a third of the time: in faults, and in translating the addresses of random reads.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

void* operator new(std::size_t size) {
  constexpr std::size_t kLargePage = 2 << 20, kPage = 4 << 10;
  void* block = std::malloc(size == 0 ? 1 : size);
  if (block == nullptr) throw std::bad_alloc();
  if (size >= 2 * kLargePage) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(block) % kPage;
    madvise(static_cast<char*>(block) - offset, size + offset, MADV_HUGEPAGE);
  }
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }
