#include <array>

#include "tensorflow/allocator/best_fit.h"

#include <doctest/doctest.h>

namespace graphplace::tf {
namespace {

constexpr int64_t kMiB = 1 << 20;

TEST_CASE("the allocator rounds up, and takes the smallest hole, the lowest first") {
  BestFit heap;
  std::vector<BestFit::ChunkId> holes;
  for (const int64_t bytes : {1000, 500, 500}) {
    holes.push_back(heap.allocate(bytes));
    heap.allocate(1);
  }
  for (const BestFit::ChunkId hole : holes) heap.free(hole);
  CHECK(heap.address(heap.allocate(300)) == 1024 + 256);
  CHECK(heap.address(heap.allocate(300)) == 1024 + 256 + 512 + 256);
  CHECK(heap.address(heap.allocate(300)) == 0);
}

TEST_CASE("a hole is split only if half of it, or 128 MiB, is left") {
  const auto is_split = [](int64_t hole, int64_t request) {
    BestFit heap;
    const BestFit::ChunkId chunk = heap.allocate(hole * kMiB);
    heap.allocate(1);
    heap.free(chunk);
    heap.allocate(request * kMiB);
    return heap.address(heap.allocate(1)) == request * kMiB;
  };
  CHECK(is_split(10, 5));
  CHECK_FALSE(is_split(10, 6));
  CHECK(is_split(1128, 1000));
  CHECK_FALSE(is_split(1127, 1000));
}

TEST_CASE("free neighbours join") {
  BestFit heap;
  const std::array chunks = {heap.allocate(256), heap.allocate(256), heap.allocate(256)};
  heap.allocate(1);
  for (const size_t index : {0, 2, 1}) heap.free(chunks[index]);
  CHECK(heap.address(heap.allocate(768)) == 0);
}

TEST_CASE("a region must be long enough to be split") {
  // In TensorFlow, a model of 129 MiB with such a table fails under 200 MiB, and runs under 250.
  BestFit heap;
  heap.allocate(122 * kMiB);
  heap.allocate(7 * kMiB);
  CHECK(heap.extent() == 244 * kMiB);

  BestFit for_one_block;
  for_one_block.allocate(122 * kMiB, true);
  CHECK(for_one_block.extent() == 122 * kMiB);
}

}  // namespace
}  // namespace graphplace::tf
