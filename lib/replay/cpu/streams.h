#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "replay/common/elements.h"
#include "replay/common/host_memory.h"
#include "replay/cpu/parallel.h"

// How our kernels read and write memory. They compute on tiles of floats that stay in the first
// cache, so one loop serves every element.
namespace graphplace::replay::cpu {

inline constexpr int64_t kTile = 256;
inline constexpr int64_t kLineFloats = kCacheLine / sizeof(float);
// As many floats as stay in registers.
inline constexpr int kBatch = 32;
// How far ahead of a loop its input is asked for.
inline constexpr int64_t kAheadBytes = 2048;

// A smaller result is better left in the cache, for the kernel that follows.
inline constexpr int64_t kLeastStreamedBytes = 1 << 20;

// `Real` is float, double or int64_t.
template <class Real>
void load(const Array& from, int64_t at, int64_t count, Real* into);
template <class Real>
void store(const Real* from, int64_t count, const Array& into, int64_t at);

template <class Real>
inline constexpr Element kElementOf = std::is_same_v<Real, float>    ? Element::float32
                                      : std::is_same_v<Real, double> ? Element::float64
                                                                     : Element::int64;

// The elements themselves if they are of that type, and else their copies in `room`.
template <class Real>
Real* read(const Array& from, int64_t at, int64_t count, Real* room) {
  if (from.element == kElementOf<Real>) return static_cast<Real*>(from.data) + at;
  load(from, at, count, room);
  return room;
}

// Into the second cache, which can wait for more lines at once than the first.
inline constexpr int kPrefetchLevel = 2;

inline void prefetch(const void* start, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(start) + i, /*rw=*/0, kPrefetchLevel);
  }
  // GCC takes a function that only prefetches to have no effect, and drops its calls.
  asm volatile("");
}

// For a row that the hardware cannot foresee. It finds the rest itself, and faster than we ask.
inline constexpr int64_t kRowsAhead = 16;
inline void prefetch_row(const void* start, int64_t bytes) {
  prefetch(start, std::min(bytes + bytes % kCacheLine, 16 * kCacheLine));
}

#ifdef __x86_64__
[[gnu::target("avx2")]] inline void stream_avx2(char* to, const char* from, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + i),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i)));
  }
}
#endif

// Writes whole lines past the caches, where the processor can.
inline void stream(char* to, const void* from, int64_t bytes) {
#ifdef __x86_64__
  if (kVectorIsa != VectorIsa::baseline)
    return stream_avx2(to, static_cast<const char*>(from), bytes);
#endif
  std::memcpy(to, from, bytes);
}

inline void end_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

// Writes an array from some place on, in order. A large one is written past the caches, which saves
// reading each line only to overwrite it.
class Output {
 public:
  Output(const Array& array, int64_t elements, int64_t at);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  template <class Real>
  void put(const Real* values, int64_t count);

  void put_bytes(const void* source, int64_t bytes) {
    if (bytes > kShort) return put_long(static_cast<const char*>(source), bytes);
    std::memcpy(staged_ + held_, source, bytes);
    if ((held_ += bytes) >= kStaged) drain();
  }

  // Puts `value(i)` for each i below `count`. Each batch leaves as soon as it is computed, so that
  // arithmetic and traffic overlap. Beside each, it calls `meanwhile(first, count)`, with ranges
  // that cover the same numbers in order.
  template <class Value, class Meanwhile>
  void generate(int64_t count, const Value& value, const Meanwhile& meanwhile) {
    alignas(kCacheLine) float tile[kTile];
    int64_t done = 0;
    while (done < count) {
      // Up to the next line, from where floats can go straight to their place.
      const bool is_float = array_.element == Element::float32;
      const auto head =
          static_cast<int64_t>(-reinterpret_cast<uintptr_t>(next_ + held_) % kCacheLine);
      if (is_float && head == 0 && count - done >= kBatch) {
        if (held_ > 0) drain();
        char* next = next_;
        const bool streams = streams_;
        for (; done + kBatch <= count; done += kBatch, next += sizeof(float[kBatch])) {
          meanwhile(done, kBatch);
          alignas(kCacheLine) float batch[kBatch];
#pragma omp simd
          for (int i = 0; i < kBatch; ++i) batch[i] = value(done + i);
          if (streams) {
            stream(next, batch, sizeof batch);
          } else {
            std::memcpy(next, batch, sizeof batch);
          }
        }
        next_ = next;
        continue;
      }
      const bool aligns = is_float && head > 0 && count - done > kTile;
      const int64_t part = aligns ? head / int64_t{sizeof(float)} : std::min(kTile, count - done);
      meanwhile(done, part);
#pragma omp simd
      for (int64_t i = 0; i < part; ++i) tile[i] = value(done + i);
      put(tile, part);
      done += part;
    }
  }

  // Goes on at another element.
  void move_to(int64_t at);

 private:
  static constexpr int64_t kShort = 192, kStaged = 1024;

  void put_long(const char* source, int64_t bytes);
  // Writes up to the last whole line, and returns how many bytes that was.
  int64_t write_lines(const char* source, int64_t bytes);
  void drain();
  void finish();

  Array array_;
  bool streams_;
  char* next_;  // Where the staged bytes go.
  int64_t held_ = 0;
  alignas(kCacheLine) char staged_[kStaged + kShort];
};

// Takes the bytes out of every cache.
void evict(const void* start, int64_t bytes);

}  // namespace graphplace::replay::cpu
