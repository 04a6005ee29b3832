#include "replay/engine/tensor.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <utility>

#include "replay/engine/random.h"

namespace graphplace::replay {
namespace {

constexpr int kPatternBits = 24;  // As many as a float32 holds exactly.
constexpr uint32_t kPatterns = 1U << kPatternBits;

// A permutation of the patterns. Neighbouring inputs therefore never tie, and the gradient of max
// pooling does not depend on how a library breaks ties.
uint32_t shuffle(uint32_t position, uint64_t key) {
  const auto round = [](uint32_t bits, uint32_t addend) {
    bits = ((bits + addend) * 0x9E3779U) % kPatterns;
    return bits ^ (bits >> (kPatternBits / 2));
  };
  return round(round(round(position, key), key >> 20), key >> 40);
}

template <class Element, class FromPattern>
void fill(void* data, int64_t elements, uint64_t seed, const FromPattern& from_pattern) {
  for (int64_t start = 0; start < elements; start += kPatterns) {
    Element* block = static_cast<Element*>(data) + start;
    const uint64_t key = mix(seed, start);
    const auto count = static_cast<uint32_t>(std::min<int64_t>(kPatterns, elements - start));
    for (uint32_t i = 0; i < count; ++i) block[i] = from_pattern(shuffle(i, key));
  }
}

void fill_input(void* data, int64_t elements, const Values& values, uint64_t seed) {
  const auto low = static_cast<float>(values.low);
  const auto step = static_cast<float>((values.high - values.low) / kPatterns);
  const auto even = [=](uint32_t bits) { return low + step * static_cast<int32_t>(bits); };
  switch (values.kind) {
    case Values::Kind::plain:
      return fill<float>(data, elements, seed, even);
    case Values::Kind::either_sign:
      return fill<float>(data, elements, seed,
                         [=](uint32_t bits) { return even(bits) * (bits % 2 == 0 ? 1 : -1); });
    case Values::Kind::some_zeros:
      return fill<float>(data, elements, seed,
                         [=](uint32_t bits) { return bits % 8 == 0 ? 0 : even(bits); });
    case Values::Kind::indices:
      return fill<int32_t>(data, elements, seed, [&](uint32_t bits) {
        return static_cast<int32_t>(values.low + (values.high - values.low) * bits / kPatterns);
      });
  }
}

}  // namespace

Tensor::Tensor(std::string name, Role role, Sizes sizes, Values values,
               const std::vector<int>& order)
    : name_(std::move(name)), role_(role), sizes_(std::move(sizes)), values_(values) {
  constexpr int64_t kMaxElements = std::numeric_limits<int64_t>::max() / kElementBytes;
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

void Tensor::materialise(uint64_t seed) {
  data_ = allocate_host(elements_ * kElementBytes);
  if (role_ == Role::output) {
    std::memset(data(), 0xFF, elements_ * kElementBytes);
  } else {
    fill_input(data(), elements_, values_, seed);
  }
}

int64_t Tensor::offset(const Point& point) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < sizes_.size(); ++axis) offset += point[axis] * strides_[axis];
  return offset;
}

}  // namespace graphplace::replay
