#include "tensorflow/allocator/best_fit.h"

#include <algorithm>

#include "base/quantities.h"

namespace graphplace::tf {

namespace {

constexpr int64_t kAlignment = 256;

// A chunk is handed out whole, unless at least this much of it would be left.
int64_t least_rest(int64_t request) { return std::min<int64_t>(request, 128 << 20); }

}  // namespace

BestFit::ChunkId BestFit::insert_above(ChunkId below, int64_t address, int64_t bytes) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<ChunkId>(chunks_.size()));
    chunks_.emplace_back();
  }
  const ChunkId chunk = unused_.back(), above = below == kNoChunk ? kNoChunk : chunks_[below].above;
  unused_.pop_back();
  chunks_[chunk] = {address, bytes, below, above};
  if (below != kNoChunk) chunks_[below].above = chunk;
  (above == kNoChunk ? highest_ : chunks_[above].below) = chunk;
  return chunk;
}

void BestFit::remove(ChunkId chunk) {
  const Chunk& gone = chunks_[chunk];
  if (gone.below != kNoChunk) chunks_[gone.below].above = gone.above;
  (gone.above == kNoChunk ? highest_ : chunks_[gone.above].below) = gone.below;
  unused_.push_back(chunk);
}

void BestFit::add_hole(ChunkId chunk) {
  // Past this many, the smallest lies idle until it joins a neighbour, which keeps the list quick.
  constexpr size_t kMostHoles = 1024;
  chunks_[chunk].is_free = true;
  holes_.insert(std::ranges::lower_bound(holes_, hole(chunk)), hole(chunk));
  if (holes_.size() > kMostHoles) holes_.erase(holes_.begin());
}

BestFit::ChunkId BestFit::allocate(int64_t bytes, bool is_last) {
  bytes = saturating_sum(std::max<int64_t>(bytes, 1), kAlignment - 1) / kAlignment * kAlignment;
  const auto best = std::ranges::lower_bound(holes_, bytes, {}, &Hole::bytes);
  if (best == holes_.end()) {
    const ChunkId chunk = insert_above(highest_, top_, bytes);
    top_ = saturating_sum(top_, bytes);
    // In a shorter region, it would take all the rest.
    extent_ = std::max(extent_, saturating_sum(top_, is_last ? 0 : least_rest(bytes)));
    return chunk;
  }
  const Hole taken = *best;
  holes_.erase(best);
  chunks_[taken.chunk].is_free = false;
  if (taken.bytes - bytes >= least_rest(bytes)) {
    chunks_[taken.chunk].bytes = bytes;
    const ChunkId rest =
        insert_above(taken.chunk, saturating_sum(taken.address, bytes), taken.bytes - bytes);
    add_hole(rest);
  }
  return taken.chunk;
}

void BestFit::free(ChunkId chunk) {
  if (chunk == kNoChunk) return;
  for (const auto side : {&Chunk::below, &Chunk::above}) {
    const ChunkId neighbour = chunks_[chunk].*side;
    if (neighbour == kNoChunk || !chunks_[neighbour].is_free) continue;
    const auto listed = std::ranges::lower_bound(holes_, hole(neighbour));
    if (listed != holes_.end() && listed->chunk == neighbour) holes_.erase(listed);
    chunks_[chunk].address = std::min(chunks_[chunk].address, chunks_[neighbour].address);
    chunks_[chunk].bytes = saturating_sum(chunks_[chunk].bytes, chunks_[neighbour].bytes);
    remove(neighbour);
  }
  if (chunk == highest_) {
    top_ = chunks_[chunk].address;
    return remove(chunk);
  }
  add_hole(chunk);
}

}  // namespace graphplace::tf
