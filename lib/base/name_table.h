#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace graphplace {

// Gives names dense ids, in order of first appearance. Keeps views, not copies.
class NameTable {
 public:
  static constexpr int32_t kMissing = -1;

  int32_t intern(std::string_view name) {
    if (names_.size() * 2 >= slots_.size()) grow();
    const uint32_t hash = hash_of(name);
    Slot& slot = slots_[probe(name, hash)];
    if (slot.id == kMissing) {
      slot = {hash, size()};
      names_.push_back(name);
    }
    return slot.id;
  }

  int32_t find(std::string_view name) const { return slots_[probe(name, hash_of(name))].id; }
  std::string_view operator[](int32_t id) const { return names_[id]; }
  int32_t size() const { return static_cast<int32_t>(names_.size()); }
  const std::vector<std::string_view>& names() const { return names_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    int32_t id = kMissing;
  };

  static uint32_t hash_of(std::string_view name) {
    return static_cast<uint32_t>(std::hash<std::string_view>()(name));
  }

  size_t probe(std::string_view name, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
      const Slot& slot = slots_[i];
      if (slot.id == kMissing || (slot.hash == hash && names_[slot.id] == name)) return i;
    }
  }

  void grow() {
    std::vector<Slot> old(slots_.size() * 4);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.id != kMissing) slots_[probe(names_[slot.id], slot.hash)] = slot;
    }
  }

  std::vector<std::string_view> names_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace graphplace
