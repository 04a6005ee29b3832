#include "support/counted.h"
#include "support/loops.h"

namespace graphplace::test {
namespace {

// `x` has 400 bytes, and so has `a`, which is the step's own.
int64_t peak_after(const std::string& lines) {
  return Counted("x Placeholder shape=[10,10] \n a MatMul x x \n" + lines).peak();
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
  const Counted audit(R"(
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
  CHECK(memory.variables().least == 820);
  CHECK(memory.constants.least == 8);
  CHECK(memory.inputs.least == 20);
  CHECK(memory.queues.least == 10 * (20 + 142));
  CHECK(memory.activity.peak.least == 20);
  CHECK(memory.total().least == 2488);
  CHECK(memory.left_out.tensors.empty());
}

TEST_CASE("another device gets one copy for all its readers") {
  const Counted audit(R"(
    w VariableV2 shape=[10,10] @/cpu:0
    a MatMul w w @/gpu:0
    out MatMul a w @/gpu:0)",
                      {});
  CHECK(audit.peak(0) == 0);
  CHECK(audit.peak(1) == 1200);
}

TEST_CASE("what cannot be sized is counted, not taken as 0") {
  CHECK(Counted("x Placeholder shape=[?] \n out Neg x").device().left_out.tensors.size() == 2);
  CHECK(Counted("x Placeholder shape=[2] \n out Custom x").device().left_out.tensors.size() == 1);
  CHECK(Counted("table HashTableV2 key_dtype=string value_dtype=int64 \n out NoOp ^table")
            .device()
            .left_out.tensors.size() == 1);
}

TEST_CASE("reading a resource variable copies it if the step also gathers from it") {
  const std::string lines =
      "w VarHandleOp shape=[10,10] \n read ReadVariableOp w \n ids Const value={1} \n"
      "row ResourceGather w ids Tindices=int32 \n";
  CHECK(Counted(lines + "out NoOp ^read").peak() == 0);
  CHECK(Counted(lines + "out NoOp ^read ^row").peak() == 400);
}

TEST_CASE("a convolution's gradient holds scratch space on the CPU") {
  constexpr std::string_view kLines = R"(
    images Placeholder shape=[256,16,16,32]
    sizes Const value={3,3,32,64}
    gradient Placeholder shape=[256,16,16,64]
    out Conv2DBackpropFilter images sizes gradient strides=(1,1,1,1) padding='SAME')";
  constexpr int64_t kFilter = 3 * 3 * 32 * 64 * 4, kMeasuredInTensorFlow = 21'528'576;
  CHECK(Counted(kLines).peak() == kFilter + kMeasuredInTensorFlow);
  // A GPU only copies the filter into the layout of cuDNN.
  CHECK(Counted(kLines, {}).peak(1) == 2 * kFilter);
}

TEST_CASE("a slice of aligned rows is a view, and keeps the whole buffer") {
  const auto peak = [](const std::string& width) {
    return Counted("x Placeholder shape=[10," + width +
                   "] \n a Neg x \n begin Const value={2,0} \n"
                   "size Const value={5,-1} \n rows Slice a begin size Index=int32 \n out Neg rows")
        .peak();
  };
  CHECK(peak("16") == 640);
  CHECK(peak("15") == 900);
}

TEST_CASE("Einsum holds copies of what it transposes") {
  const auto peak = [](const std::string& equation) {
    return Counted("x Placeholder shape=[16,32,4,16] \n out Einsum x x N=2 equation='" + equation +
                   "'")
        .peak();
  };
  constexpr int64_t kMeasuredInTensorFlow = 786'432;
  CHECK(peak("aecd,abcd->acbe") == kMeasuredInTensorFlow);
  CHECK(peak("abcd,abed->abce") == 16 * 32 * 4 * 4 * 4);
}

TEST_CASE("a GPU's int32 tensors count on the host") {
  const Counted audit(R"(
    x Placeholder shape=[100] @/gpu:0
    ids Cast x SrcT=float DstT=int32 @/gpu:0
    out Add ids ids T=int32 @/gpu:0)",
                      {});
  CHECK(audit.graph.device("out") == "GPU:0");
  CHECK(audit.part(Purpose::received, 0) == 400);
  CHECK(audit.peak(0) == 800);
  CHECK(audit.peak(1) == 400);
  REQUIRE(audit.result.steps[0].transfers.size() == 1);
  CHECK(audit.result.steps[0].transfers[0].bytes == 400);
}

TEST_CASE("an update copies a resource variable that a reader still holds") {
  const std::string lines =
      "w VarHandleOp shape=[100] \n read ReadVariableOp w \n x Placeholder shape=[100] \n"
      "update AssignAddVariableOp w x ^read \n";
  CHECK(Counted(lines + "out NoOp ^update").peak() == 0);
  CHECK(Counted(lines + "out Identity read ^update").part(Purpose::update) == 400);
}

TEST_CASE("an initializer's value becomes the variable") {
  const std::string lines =
      "w VariableV2 shape=[100] \n size Const value={100} \n noise RandomUniform size T=int32 \n"
      "set Assign w noise \n";
  CHECK(Counted(lines + "out NoOp ^set").peak() == 400);
  CHECK(
      Counted(lines + "out NoOp ^set",
              {.cluster = kCpuOnly,
               .meta = R"(collection_def { key: "init_op" value { node_list { value: "out" } } })"})
          .peak() == 0);
}

TEST_CASE("only one branch of a cond counts, the larger") {
  const Counted audit(R"(
    x Placeholder shape=[10,10]
    choice Placeholder dtype=bool shape=[]
    branch Switch x choice
    small Neg branch
    a Neg branch:1
    large MatMul a a
    out Merge small large N=2)");
  CHECK(audit.peak() == 800);
  CHECK(audit.device().total().is_exact());
}

std::string pushing_loop(const std::string& iterations, const std::string& shape = "[100]",
                         const std::string& test = "more Less count limit T=int32") {
  return "start Placeholder shape=" + shape +
         " \n any Const value={-1}! \n stack StackV2 any elem_type=float \n" +
         loop_lines(iterations, R"(
           stack_in Enter stack T=resource frame_name='loop' is_constant=true
           made Neg x
           push StackPushV2 stack_in made
           new_x Identity push)",
                    test) +
         "out Identity result";
}

TEST_CASE("a loop keeps something from each iteration") {
  CHECK(Counted(pushing_loop("30")).part(Purpose::loop) == 30 * 400);
  CHECK(Counted(pushing_loop("1000000")).part(Purpose::loop) == 400'000'000);
  CHECK(Counted(pushing_loop("0")).peak() < 400);
  CHECK(Counted("start Placeholder shape=[100] \n" + loop_lines("30", "new_x Neg x") +
                "out Identity result")
            .peak() < 500);
}

TEST_CASE("a loop that its data ends has a bound only if it has a limit") {
  const Size limited = Counted(pushing_loop("1000", "[]", kLimitedDataTest)).device().activity.peak;
  CHECK(limited.least < 100);
  CHECK(limited.most >= 4000);
  const Counted endless(pushing_loop("1000", "[]", kDataTest));
  CHECK_FALSE(endless.device().total().most);
  CHECK(endless.flags() == std::vector<std::string>{"--iterations loop=N"});
}

TEST_CASE("tables, queues and datasets are sized from the graph") {
  const Counted audit(R"(
    keys Placeholder dtype=int64 shape=[1000]
    table HashTableV2 key_dtype=int64 value_dtype=int64
    fill LookupTableImportV2 table keys keys Tin=int64 Tout=int64
    rows Placeholder shape=[50,4]
    slices TensorSliceDataset rows Toutput_types=<float> output_shapes=[[4]]
    narrow Const value={20}!
    count Cast narrow SrcT=int32 DstT=int64
    shuffled ShuffleDataset slices count count count output_types=<float> output_shapes=[[4]]
    iterator IteratorV2 shared_name='' container='' output_types=<float> output_shapes=[[4]]
    make MakeIterator shuffled iterator
    next IteratorGetNext iterator output_types=<float> output_shapes=[[4]]
    queue FIFOQueueV2 component_types=<float> capacity=3
    put QueueEnqueueV2 queue next Tcomponents=<float>
    out QueueDequeueV2 queue component_types=<float>)");
  CHECK(audit.device().tables.least == 16'000);
  CHECK(audit.device().tables.most > 32'000);
  constexpr int64_t kRow = 16, kOverhead = 196;
  // One more row is on its way into the queue, and one out of the slices.
  CHECK(audit.device().queues.most == 3 * (kRow + 142) + kRow);
  CHECK(audit.device().datasets.most == 50 * kRow + 20 * (kRow + kOverhead) + kRow);
}

}  // namespace
}  // namespace graphplace::test
