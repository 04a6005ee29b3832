#include "tensorflow/ops/ops.h"
#include "xla/compiled.h"

namespace graphplace::test {
namespace {

void check_consistent(const Compiled& call) {
  int64_t live = 0;
  for (const LiveTensor& each : call.live) live = saturating_sum(live, each.bytes);
  CHECK(live <= call.block_bytes);
  CHECK(0 <= call.least_block_bytes);
  CHECK(call.least_block_bytes <= call.block_bytes);
  CHECK(call.block_bytes <= call.most_block_bytes);
}

TEST_CASE("XLA's model takes every op with any number of inputs, of any rank and size") {
  for (const std::string shape :
       {"", " shape=[]", " shape=[2,0,?]", " shape=[2147483647,32767,1,32767]"}) {
    std::string lines = "x Placeholder" + shape + "\n a Neg x \n";
    int count = 0;
    for (const std::string_view op : listed_ops()) {
      if (find_op(op).role >= graphplace::Role::enter) continue;
      for (const char* inputs : {"", " a", " a x", " a a x", " x a a x a a"}) {
        const std::string name = "n" + std::to_string(count++);
        lines += name + " " + std::string(op) + inputs + "\n";
      }
    }
    check_consistent(Compiled(lines + "out Neg a", {.fetches_all = true}));
  }
}

TEST_CASE("XLA's model takes a long chain, and a tensor with many readers") {
  constexpr int kLength = 20000;
  std::string lines = "n0 Placeholder shape=[1000,1000] \n a MatMul n0 n0 \n";
  for (int i = 1; i <= kLength; ++i) {
    lines += "n" + std::to_string(i) + (i % 100 == 0 ? " MatMul n" : " Mul n") +
             std::to_string(i - 1) + " a \n";
  }
  const Compiled call(lines + "out Neg n" + std::to_string(kLength));
  check_consistent(call);
  CHECK(call.block_bytes <= 3 * 4160000);
}

}  // namespace
}  // namespace graphplace::test
