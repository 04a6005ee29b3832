#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace graphplace {

// Inlined, as std::hash takes a tenth of the time of placing a large graph.
inline uint32_t hash_name(std::string_view name) {
  uint64_t hash = name.size(), word = 0;
  const auto mix = [&] {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const auto product = static_cast<__uint128_t>(hash ^ word) * kGoldenRatio;
    hash = static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  };
  if (name.size() < sizeof word) {
    for (const char c : name) word = word << 8 | static_cast<uint8_t>(c);
  } else {
    const char* last = name.data() + name.size() - sizeof word;
    for (const char* at = name.data(); at < last; at += sizeof word) {
      std::memcpy(&word, at, sizeof word);
      mix();
    }
    std::memcpy(&word, last, sizeof word);
  }
  mix();
  return static_cast<uint32_t>(hash ^ hash >> 32);
}

// Gives names dense ids, in order of first appearance. Keeps views, not copies.
class NameTable {
 public:
  static constexpr int32_t kMissing = -1;

  // Makes room for that many names in all.
  void reserve(size_t count) {
    names_.reserve(count);
    if (count * 2 > slots_.size()) rehash(std::bit_ceil(count * 2));
  }

  int32_t intern(std::string_view name) { return intern(name, hash_name(name)); }
  int32_t intern(std::string_view name, uint32_t hash) {
    if (names_.size() * 2 >= slots_.size()) rehash(slots_.size() * 4);
    Slot& slot = slots_[probe(name, hash)];
    if (slot.id == kMissing) {
      slot = {hash, size()};
      names_.push_back(name);
    }
    return slot.id;
  }

  int32_t find(std::string_view name) const { return find(name, hash_name(name)); }
  int32_t find(std::string_view name, uint32_t hash) const { return slots_[probe(name, hash)].id; }
  // A large table lies outside the caches. This starts the fetch that a later call would wait for.
  void prefetch(uint32_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }

  std::string_view operator[](int32_t id) const { return names_[id]; }
  int32_t size() const { return static_cast<int32_t>(names_.size()); }
  const std::vector<std::string_view>& names() const { return names_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    int32_t id = kMissing;
  };

  size_t probe(std::string_view name, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
      const Slot& slot = slots_[i];
      if (slot.id == kMissing || (slot.hash == hash && names_[slot.id] == name)) return i;
    }
  }

  void rehash(size_t slots) {
    std::vector<Slot> old(slots);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.id != kMissing) slots_[probe(names_[slot.id], slot.hash)] = slot;
    }
  }

  std::vector<std::string_view> names_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace graphplace
