#include "memory/memory.h"

#include "support/graphs.h"

namespace graphplace::test {
namespace {

struct Audit {
  Audit(std::string_view lines, const Setup& setup = {.cluster = R"({"jobs": {"localhost": {}}})"})
      : graph(lines, setup),
        steps{graph.step("out")},
        result(audit_memory(graph.shaped, graph.cluster, graph.placement, steps)) {}

  const DeviceMemory& device(size_t index = 0) const { return result.steps[0].devices.at(index); }

  Analysis graph;
  std::vector<Step> steps;
  MemoryAudit result;
};

// `x` has 400 bytes, and so has `a`, which is the step's own.
int64_t peak_after(const std::string& lines) {
  return Audit("x Placeholder shape=[10,10] \n a MatMul x x \n" + lines)
      .device()
      .activation_peak_bytes;
}

TEST_CASE("a buffer lives until its last reader ends") {
  CHECK(peak_after("b MatMul a a \n c MatMul b b \n out MatMul c c") == 800);
  CHECK(peak_after("b MatMul a a \n c MatMul b b \n out MatMul c a") == 1200);
  CHECK(peak_after("unused MatMul a a \n out NoOp ^a") == 400);
}

TEST_CASE("views share a buffer") {
  CHECK(peak_after("b Identity a \n s Const value={100} \n out Reshape b s") == 400);
  CHECK(peak_after("s Const value={1,1} \n out Tile a s") == 400);
  CHECK(peak_after("s Const value={2,1} \n out Tile a s") == 1200);
  CHECK(peak_after("s Const value={1,0} \n out Transpose a s") == 800);
}

TEST_CASE("an element-wise op overwrites an input that nothing else holds") {
  CHECK(peak_after("b Relu a \n out Add x b") == 400);
  CHECK(peak_after("b Relu a \n out Add a b") == 800);
  CHECK(peak_after("view Identity a \n b Relu a \n out Add view b") == 800);
}

TEST_CASE("the parts add up, and every variable counts once") {
  const Audit audit(R"(
    x Placeholder shape=[5]
    c Const value={1,2}
    w VarHandleOp shape=[5] shared_name='w'
    same VarHandleOp shape=[5] shared_name='w'
    idle VariableV2 shape=[100] dtype=int64
    queue FIFOQueueV2 component_types=<float> shapes=[[5]] capacity=10
    next QueueDequeueV2 queue component_types=<float>
    read ReadVariableOp w
    out AddN x read next ^c N=3)");
  const DeviceMemory& memory = audit.device();
  CHECK(memory.variable_bytes == 820);
  CHECK(memory.constant_bytes == 8);
  CHECK(memory.input_bytes == 20);
  CHECK(memory.resource_bytes == 200);
  CHECK(memory.activation_peak_bytes == 20);
  CHECK(memory.peak_bytes() == 1068);
  CHECK(memory.unknown.empty());
}

TEST_CASE("another device gets one copy for all its readers") {
  const Audit audit(R"(
    w VariableV2 shape=[10,10] @/cpu:0
    a MatMul w w @/gpu:0
    out MatMul a w @/gpu:0)",
                    {});
  CHECK(audit.device(0).activation_peak_bytes == 0);
  CHECK(audit.device(1).activation_peak_bytes == 1200);
}

TEST_CASE("the verdict never rests on a guess") {
  const auto verdict = [](const std::string& shape, const std::string& job) {
    const Audit audit("x Placeholder shape=" + shape + " \n out Neg x",
                      {.cluster = R"({"jobs": {"localhost": )" + job + "}}"});
    CHECK(audit.result.diagnostics.errors.empty() ==
          (audit.result.verdict != Verdict::does_not_fit));
    return audit.result.verdict;
  };
  CHECK(verdict("[100]", R"({"memory": 800})") == Verdict::fits);
  CHECK(verdict("[100]", R"({"memory": 799})") == Verdict::does_not_fit);
  CHECK(verdict("[?]", R"({"memory": 800})") == Verdict::unknown);
  CHECK(verdict("[2000000000,1000000000]", R"({"memory": "8PiB"})") == Verdict::does_not_fit);
  CHECK_FALSE(verdict("[100]", "{}"));
}

TEST_CASE("what cannot be sized is counted, not taken as 0") {
  CHECK(Audit("x Placeholder shape=[?] \n out Neg x").device().unknown.size() == 2);
  CHECK(Audit("x Placeholder shape=[2] \n out Custom x").device().unknown.size() == 1);
  CHECK(Audit("table HashTableV2 key_dtype=string value_dtype=int64 \n out NoOp ^table")
            .device()
            .unknown.size() == 1);
}

TEST_CASE("a GPU of unknown size keeps the verdict open") {
  const Audit audit("x Placeholder shape=[4] \n out Neg x \n host NoOp @/cpu:0",
                    {.cluster = R"({"jobs": {"localhost": {"gpus": 1, "memory": "1GiB"}}})"});
  CHECK(audit.result.verdict == Verdict::unknown);
  CHECK_HAS(spell(audit.result.diagnostics.warnings), "has no gpu_memory");
}

TEST_CASE("reading a resource variable copies it if the step also gathers from it") {
  const std::string lines =
      "w VarHandleOp shape=[10,10] \n read ReadVariableOp w \n ids Const value={1} \n"
      "row ResourceGather w ids Tindices=int32 \n";
  CHECK(Audit(lines + "out NoOp ^read").device().activation_peak_bytes == 0);
  CHECK(Audit(lines + "out NoOp ^read ^row").device().activation_peak_bytes == 400);
}

TEST_CASE("a convolution's gradient holds scratch space on the CPU") {
  constexpr std::string_view kLines = R"(
    images Placeholder shape=[256,16,16,32]
    sizes Const value={3,3,32,64}
    gradient Placeholder shape=[256,16,16,64]
    out Conv2DBackpropFilter images sizes gradient strides=(1,1,1,1) padding='SAME')";
  constexpr int64_t kFilter = 3 * 3 * 32 * 64 * 4, kMeasuredInTensorFlow = 21'528'576;
  CHECK(Audit(kLines).device().activation_peak_bytes == kFilter + kMeasuredInTensorFlow);
  CHECK(Audit(kLines, {}).device().activation_peak_bytes == kFilter);
}

}  // namespace
}  // namespace graphplace::test
