#include "replay/cpu/streams.h"

#include <algorithm>
#include <type_traits>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace graphplace::replay::cpu {
namespace {

#ifdef __x86_64__

[[gnu::target("clflushopt")]] void evict_unordered(char* start, int64_t lines) {
  for (int64_t line = 0; line < lines; ++line) _mm_clflushopt(start + line * kCacheLine);
}

void evict_lines(char* start, int64_t lines) {
  static const bool has_unordered = [] {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_CLFLUSHOPT) != 0;
  }();
  if (has_unordered) {
    evict_unordered(start, lines);
  } else {
    for (int64_t line = 0; line < lines; ++line) _mm_clflush(start + line * kCacheLine);
  }
  _mm_mfence();
}

// Every processor with AVX2 converts float16 itself. Each returns how many it did.
[[gnu::target("avx2,f16c")]] int64_t widen(const Float16* from, int64_t count, float* into) {
  for (int64_t i = 0; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(into + i,
                     _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
  return count / 8 * 8;
}

[[gnu::target("avx2,f16c")]] int64_t narrow(const float* from, int64_t count, Float16* into) {
  for (int64_t i = 0; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(into + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  return count / 8 * 8;
}

#elif defined(__aarch64__)

void evict_lines(char* start, int64_t lines) {
  for (int64_t line = 0; line < lines; ++line) {
    asm volatile("dc civac, %0" : : "r"(start + line * kCacheLine) : "memory");
  }
  asm volatile("dsb ish" : : : "memory");
}

#else
#error "The CPU back end knows how to empty the caches only of x86-64 and AArch64"
#endif

template <class From, class To>
void convert_all(const From* from, int64_t count, To* into) {
  int64_t done = 0;
#ifdef __x86_64__
  if (kVectorIsa != VectorIsa::baseline) {
    if constexpr (std::is_same_v<From, Float16> && std::is_same_v<To, float>) {
      done = widen(from, count, into);
    } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Float16>) {
      done = narrow(from, count, into);
    }
  }
#endif
  vectorised([=] {
    const From* __restrict source = from;
    To* __restrict target = into;
    for (int64_t i = done, end = count; i < end; ++i) target[i] = convert<To>(source[i]);
  });
}

}  // namespace

template <class Real>
void load(const Array& from, int64_t at, int64_t count, Real* into) {
  from.visit([&](const auto* all) { convert_all(all + at, count, into); });
}

template <class Real>
void store(const Real* from, int64_t count, const Array& into, int64_t at) {
  into.visit([&](auto* all) { convert_all(from, count, all + at); });
}

template <class Real>
void Output::put(const Real* values, int64_t count) {
  if (array_.element == kElementOf<Real>) {
    return put_bytes(values, count * int64_t{sizeof(Real)});
  }
  alignas(kCacheLine) double room[kTile];
  for (int64_t done = 0; done < count; done += kTile) {
    const int64_t part = std::min(kTile, count - done);
    store(values + done, part, {room, array_.element}, 0);
    put_bytes(room, part * size_of(array_.element));
  }
}

template void load(const Array&, int64_t, int64_t, float*);
template void load(const Array&, int64_t, int64_t, double*);
template void load(const Array&, int64_t, int64_t, int64_t*);
template void store(const float*, int64_t, const Array&, int64_t);
template void store(const int64_t*, int64_t, const Array&, int64_t);
template void Output::put(const int64_t*, int64_t);
template void Output::put(const float*, int64_t);
template void Output::put(const double*, int64_t);

Output::Output(const Array& array, int64_t elements, int64_t at)
    : array_(array),
      streams_(elements * size_of(array.element) >= kLeastStreamedBytes),
      next_(array.address(at)) {}

Output::~Output() {
  finish();
  if (streams_) end_streaming();
}

void Output::move_to(int64_t at) {
  if (array_.address(at) == next_ + held_) return;
  finish();
  next_ = array_.address(at);
}

int64_t Output::write_lines(const char* source, int64_t bytes) {
  const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(next_) % kCacheLine);
  if (bytes < head) return 0;
  const int64_t lines = streams_ ? (bytes - head) / kCacheLine * kCacheLine : bytes - head;
  if (head > 0) std::memcpy(next_, source, head);
  if (streams_) {
    stream(next_ + head, source + head, lines);
  } else {
    std::memcpy(next_ + head, source + head, lines);
  }
  next_ += head + lines;
  return head + lines;
}

void Output::drain() {
  const int64_t written = write_lines(staged_, held_);
  held_ -= written;
  if (held_ > 0) std::memmove(staged_, staged_ + written, held_);
}

void Output::put_long(const char* source, int64_t bytes) {
  int64_t done = 0;
  if (held_ > 0) {
    done = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(next_ + held_) % kCacheLine);
    std::memcpy(staged_ + held_, source, done);
    held_ += done;
    drain();
  }
  done += write_lines(source + done, bytes - done);
  held_ = bytes - done;
  if (held_ > 0) std::memcpy(staged_, source + done, held_);
}

void Output::finish() {
  if (held_ == 0) return;
  drain();
  std::memcpy(next_, staged_, held_);
  next_ += held_;
  held_ = 0;
}

void evict(const void* start, int64_t bytes) {
  parallel_for(divide_up(bytes, kCacheLine), 1, [&](int64_t begin, int64_t end) {
    evict_lines(static_cast<char*>(const_cast<void*>(start)) + begin * kCacheLine, end - begin);
  });
}

}  // namespace graphplace::replay::cpu
