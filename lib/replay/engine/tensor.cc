#include "replay/engine/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "replay/common/elements.h"

namespace graphplace::replay {
namespace {

constexpr int kPatternBits = 24;  // As many as a float32 holds exactly.
constexpr uint32_t kPatterns = 1U << kPatternBits;

// A permutation of the patterns.
uint32_t shuffle(uint32_t position, uint64_t key) {
  const auto round = [](uint32_t bits, uint32_t addend) {
    bits = ((bits + addend) * 0x9E3779U) % kPatterns;
    return bits ^ (bits >> (kPatternBits / 2));
  };
  return round(round(round(position, key), key >> 20), key >> 40);
}

template <class Stored, class FromPattern>
void fill(Stored* data, int64_t elements, uint64_t seed, const FromPattern& from_pattern) {
  for (int64_t start = 0; start < elements; start += kPatterns) {
    const uint64_t key = mix(seed, start);
    const auto count = static_cast<uint32_t>(std::min<int64_t>(kPatterns, elements - start));
    Stored* block = data + start;
    for (uint32_t i = 0; i < count; ++i) block[i] = convert<Stored>(from_pattern(shuffle(i, key)));
  }
}

// Leaps by a stride that shares no factor with the bound, so that no number comes twice.
void fill_distinct(int32_t* data, int64_t elements, int64_t bound, uint64_t seed) {
  auto stride = static_cast<int64_t>(0.618 * static_cast<double>(bound));
  while (std::gcd(stride, bound) != 1) ++stride;
  auto number = static_cast<int64_t>(seed % bound);
  for (int64_t i = 0; i < elements; ++i, number = (number + stride) % bound) {
    data[i] = static_cast<int32_t>(number);
  }
}

template <class Stored>
void fill_input(Stored* data, int64_t elements, const Distribution& values, uint64_t seed) {
  const auto low = static_cast<float>(values.low);
  const double step = (values.high - values.low) / kPatterns;
  const auto even = [low, step = static_cast<float>(step)](uint32_t bits) {
    return low + step * static_cast<int32_t>(bits);
  };
  switch (values.kind) {
    case Distribution::Kind::plain:
      return fill(data, elements, seed, even);
    case Distribution::Kind::either_sign:
      return fill(data, elements, seed,
                  [=](uint32_t bits) { return even(bits) * (bits % 2 == 0 ? 1 : -1); });
    case Distribution::Kind::some_zeros:
      return fill(data, elements, seed,
                  [=](uint32_t bits) { return bits % 8 == 0 ? 0 : even(bits); });
    default:
      return fill(data, elements, seed, [=](uint32_t bits) {
        return static_cast<double>(static_cast<int32_t>(low + step * static_cast<int32_t>(bits)));
      });
  }
}

// By the definition of the format, and not as the back ends do it.
std::vector<float> every_16_bit_number(int mantissa) {
  const int highest = (1 << (15 - mantissa)) - 1;
  std::vector<float> numbers(1 << 16);
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const int exponent = bits >> mantissa & highest, fraction = bits % (1 << mantissa);
    const double size = exponent == highest
                            ? (fraction == 0 ? INFINITY : NAN)
                            : std::ldexp(fraction + (exponent > 0 ? 1 << mantissa : 0),
                                         std::max(exponent, 1) - highest / 2 - mantissa);
    numbers[bits] = static_cast<float>(bits >> 15 != 0 ? -size : size);
  }
  return numbers;
}

// The first word that has all of `bits` set, and none of `clear`.
template <class Word>
std::optional<int64_t> first_with(const void* data, int64_t count, Word bits, Word clear = 0) {
  const Word* words = static_cast<const Word*>(data);
  const auto has_them = [=](Word word) { return (word & (bits | clear)) == bits; };
  // Counting vectorises, and finding does not.
  if (std::count_if(words, words + count, has_them) == 0) return std::nullopt;
  return std::find_if(words, words + count, has_them) - words;
}

}  // namespace

Tensor::Tensor(std::string name, Role role, Element element, Sizes sizes, Distribution values,
               const std::vector<int>& order)
    : name_(std::move(name)),
      role_(role),
      element_(element),
      sizes_(std::move(sizes)),
      values_(values) {
  constexpr int64_t kMaxElements = std::numeric_limits<int64_t>::max() / 16;
  for (size_t place = sizes_.size(); place-- > 0;) {
    const size_t axis = order.empty() ? place : order[place];
    if (sizes_[axis] <= 0) throw std::invalid_argument("a size of " + name_ + " is not positive");
    if (sizes_[axis] > kMaxElements / elements_) {
      throw std::overflow_error("the size of " + name_ + " overflows 64 bits");
    }
    strides_[axis] = elements_;
    elements_ *= sizes_[axis];
  }
}

int64_t Tensor::bytes() const { return elements_ * size_of(element_); }

void Tensor::materialise(uint64_t seed) {
  data_ = allocate_host(bytes());
  auto* indices = static_cast<int32_t*>(data());
  if (role_ == Role::output) {
    std::memset(data(), unwritten_byte(element_), bytes());
  } else if (values_.kind == Distribution::Kind::distinct) {
    fill_distinct(indices, elements_, static_cast<int64_t>(values_.high), seed);
  } else {
    Array{data(), element_}.visit([&](auto* all) { fill_input(all, elements_, values_, seed); });
    if (values_.kind == Distribution::Kind::sorted) std::sort(indices, indices + elements_);
  }
}

std::optional<int64_t> Tensor::first_unwritten() const {
  // The exponent of a real number, and of a byte the highest bit, which no result has.
  switch (element_) {
    case Element::float32:
      return first_with<uint32_t>(data(), elements_, 0xFFU << 23);
    case Element::float16:
      return first_with<uint16_t>(data(), elements_, 0x1F << 10);
    case Element::bfloat16:
      return first_with<uint16_t>(data(), elements_, 0xFF << 7);
    case Element::float64:
      return first_with<uint64_t>(data(), elements_, uint64_t{0x7FF} << 52);
    case Element::int32:
      return first_with<uint32_t>(data(), elements_, 0x80808080, 0x7F7F7F7F);
    case Element::int64:
      return first_with<uint64_t>(data(), elements_, 0x8080808080808080, 0x7F7F7F7F7F7F7F7F);
    default:
      return first_with<uint8_t>(data(), elements_, 1 << 7);
  }
}

int64_t Tensor::offset(const Point& point) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < sizes_.size(); ++axis) offset += point[axis] * strides_[axis];
  return offset;
}

double Tensor::decoded(int64_t offset) const {
  static const std::vector<float> float16 = every_16_bit_number(10);
  static const std::vector<float> bfloat16 = every_16_bit_number(7);
  switch (element_) {
    case Element::float16:
      return float16[static_cast<const uint16_t*>(data())[offset]];
    case Element::bfloat16:
      return bfloat16[static_cast<const uint16_t*>(data())[offset]];
    case Element::float64:
      return static_cast<const double*>(data())[offset];
    case Element::int32:
      return static_cast<const int32_t*>(data())[offset];
    case Element::int64:
      return static_cast<double>(static_cast<const int64_t*>(data())[offset]);
    default:
      return static_cast<const uint8_t*>(data())[offset];
  }
}

}  // namespace graphplace::replay
