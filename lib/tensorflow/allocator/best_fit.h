#pragma once

#include <cstdint>
#include <vector>

namespace graphplace::tf {

// TensorFlow's best-fit allocator, on one region that has no end.
class BestFit {
 public:
  using ChunkId = int32_t;
  static constexpr ChunkId kNoChunk = -1;

  // With `is_last`, nothing more is asked for until it is freed.
  ChunkId allocate(int64_t bytes, bool is_last = false);
  void free(ChunkId chunk);

  int64_t address(ChunkId chunk) const { return chunks_[chunk].address; }
  // How long the region must be for all that has happened so far.
  int64_t extent() const { return extent_; }

 private:
  struct Chunk {
    int64_t address, bytes;
    ChunkId below = kNoChunk, above = kNoChunk;
    bool is_free = false;
  };
  struct Hole {
    int64_t bytes, address;
    ChunkId chunk;
    auto operator<=>(const Hole&) const = default;
  };

  ChunkId insert_above(ChunkId below, int64_t address, int64_t bytes);
  void remove(ChunkId chunk);
  void add_hole(ChunkId chunk);
  Hole hole(ChunkId chunk) const { return {chunks_[chunk].bytes, chunks_[chunk].address, chunk}; }

  int64_t top_ = 0, extent_ = 0;
  ChunkId highest_ = kNoChunk;  // It is in use. All above it is free.
  std::vector<Chunk> chunks_;
  std::vector<ChunkId> unused_;
  std::vector<Hole> holes_;  // Sorted.
};

}  // namespace graphplace::tf
