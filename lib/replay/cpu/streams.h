#pragma once

#include <cstdint>
#include <cstring>

#include "replay/common/elements.h"
#include "replay/common/host_memory.h"

// How our kernels read and write memory. They compute on tiles of floats that stay in the first
// cache, so one loop serves every element.
namespace graphplace::replay::cpu {

inline constexpr int64_t kTile = 256;

// `Real` is float or double.
template <class Real>
void load(const Array& from, int64_t at, int64_t count, Real* into);
template <class Real>
void store(const Real* from, int64_t count, const Array& into, int64_t at);

// The elements themselves if they are floats, and else their copies in `room`.
inline float* as_floats(const Array& from, int64_t at, int64_t count, float* room) {
  if (from.element == Element::float32) return static_cast<float*>(from.data) + at;
  load(from, at, count, room);
  return room;
}

inline void prefetch(const char* start, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(start + i);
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
