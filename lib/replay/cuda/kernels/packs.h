#pragma once

#include <cstdint>
#include <type_traits>

#include "replay/common/elements.h"

// A thread takes four neighbouring elements at a time, in one vector load where they are aligned.
namespace graphplace::replay::cuda {

inline constexpr int kPack = 4;

template <class Item>
struct alignas(kPack * sizeof(Item)) Pack {
  Item at[kPack];
};

// Up to four elements of a row.
struct Group {
  int64_t row, column;
  int count;
};

// Rows cut into groups, which are numbered along the rows.
struct Groups {
  int64_t width, per_row;

  explicit Groups(int64_t row_width) : width(row_width), per_row(divide_up(row_width, kPack)) {}

  GP_HOST_DEVICE Group in_row(int64_t row, int64_t group) const {
    const int64_t column = group * kPack;
    return {row, column, static_cast<int>(width - column < kPack ? width - column : kPack)};
  }

  GP_HOST_DEVICE Group operator[](int64_t index) const {
    const int64_t row = index < per_row ? 0 : index / per_row;
    return in_row(row, index - row * per_row);
  }
};

// `all` is where an allocation starts. The places past `count` hold zeros.
template <class Item>
GP_HOST_DEVICE Pack<Item> load_pack(const Item* all, int64_t at, int count) {
  if (count == kPack && at % kPack == 0) return *reinterpret_cast<const Pack<Item>*>(all + at);
  Pack<Item> pack{};
  GP_UNROLL
  for (int i = 0; i < kPack; ++i) {
    if (i < count) pack.at[i] = all[at + i];
  }
  return pack;
}

template <class Item>
GP_HOST_DEVICE void store_pack(const Pack<Item>& pack, int count, Item* all, int64_t at) {
  if (count == kPack && at % kPack == 0) {
    *reinterpret_cast<Pack<Item>*>(all + at) = pack;
    return;
  }
  GP_UNROLL
  for (int i = 0; i < kPack; ++i) {
    if (i < count) all[at + i] = pack.at[i];
  }
}

template <class To, class From>
GP_HOST_DEVICE Pack<To> converted(const Pack<From>& from) {
  Pack<To> to;
  GP_UNROLL
  for (int i = 0; i < kPack; ++i) to.at[i] = convert<To>(from.at[i]);
  return to;
}

using Floats = Pack<float>;

GP_HOST_DEVICE inline Floats all_of(float value) { return {{value, value, value, value}}; }

// These take floating elements and masks.
GP_HOST_DEVICE inline Floats load(const Array& from, int64_t at, int count) {
  const auto read = [=](const auto* all) { return converted<float>(load_pack(all, at, count)); };
  if (from.element == Element::boolean) return read(static_cast<const Boolean*>(from.data));
  return from.visit_floating(read);
}

GP_HOST_DEVICE inline float load_one(const Array& from, int64_t at) {
  return load(from, at, 1).at[0];
}

GP_HOST_DEVICE inline void store(const Floats& values, int count, const Array& into, int64_t at) {
  const auto write = [&](auto* all) {
    store_pack(converted<std::remove_pointer_t<decltype(all)>>(values), count, all, at);
  };
  if (into.element == Element::boolean) return write(static_cast<Boolean*>(into.data));
  into.visit_floating(write);
}

// The same, into any element.
template <class Real>
GP_HOST_DEVICE void store_any(const Pack<Real>& values, int count, const Array& into, int64_t at) {
  into.visit([&](auto* all) {
    store_pack(converted<std::remove_pointer_t<decltype(all)>>(values), count, all, at);
  });
}

GP_HOST_DEVICE inline void store_one(float value, const Array& into, int64_t at) {
  store(all_of(value), 1, into, at);
}

GP_HOST_DEVICE inline void add_to(Floats& sum, const Floats& terms, float factor = 1) {
  GP_UNROLL
  for (int i = 0; i < kPack; ++i) sum.at[i] += terms.at[i] * factor;
}

GP_HOST_DEVICE inline Floats scaled(const Floats& values, float factor) {
  Floats result{};
  add_to(result, values, factor);
  return result;
}

}  // namespace graphplace::replay::cuda
