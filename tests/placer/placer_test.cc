#include "tensorflow/placer/placer.h"
#include "analysis/placement/reasons.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

std::string errors_of(const Analysis& graph) { return spell(graph.placement.diagnostics.errors); }

std::string reason_of(const Analysis& graph, std::string_view name) {
  return describe_reason(graph.id(name), graph.input, graph.placement);
}

TEST_CASE("each rule of assignment, with its reason") {
  const Analysis graph(R"(
    x Placeholder
    y Neg x @/gpu:1
    size Shape y
    free Neg y
    count VariableV2 dtype=int32
    bump AssignAdd count size T=int32)");
  CHECK(graph.device("x") == "GPU:1");
  CHECK(reason_of(graph, "x") == "beside its consumer y");
  CHECK(reason_of(graph, "y") == "requested by the file");
  CHECK(graph.device("size") == "GPU:1");
  CHECK(reason_of(graph, "size") == "beside its input y");
  CHECK(graph.device("free") == "GPU:0");
  CHECK(reason_of(graph, "count") == "no GPU kernel");
  CHECK(graph.device("bump") == "CPU:0");
  CHECK(reason_of(graph, "bump") == "grouped with count");
}

TEST_CASE("a reference edge silently overrides the consumer's request") {
  const Analysis graph("v VariableV2 @/cpu:0 \n a Assign v v @/gpu:1 \n read Identity v @/gpu:1");
  CHECK(graph.device("a") == "CPU:0");
  CHECK(graph.device("read") == "GPU:1");
  CHECK(is_off_request(graph.id("a"), graph.input, graph.placement));
  CHECK(errors_of(graph).empty());
}

TEST_CASE("local devices come first, then names as strings") {
  const std::string jobs = R"({"jobs": {"worker": {"tasks": 12, "cpus": 11}})";
  CHECK(Analysis("a NoOp", {.cluster = jobs + R"(, "local": "/job:worker/task:3"})"}).device("a") ==
        "worker/3 CPU:0");
  CHECK(Analysis("a NoOp", {.cluster = R"({"cluster": {"w": {"2": "h:1", "10": "h:2"}}})"})
            .device("a") == "w/10 CPU:0");
}

TEST_CASE("strict placement reports every cause once, and places the rest") {
  const Analysis graph(R"(
    far1 NoOp @/gpu:5
    far2 NoOp @/gpu:5
    v VariableV2 dtype=int32
    a Assign v v T=int32 @/gpu:0
    left NoOp @/gpu:0
    right NoOp @/gpu:1 loc:@left
    fine NoOp)");
  const auto& errors = graph.placement.diagnostics.errors;
  REQUIRE(errors.size() == 3);
  CHECK_HAS(errors_of(graph),
            "colocation_conflict: 'right' requests /device:GPU:1 (from the file) and 'left'");
  CHECK_HAS(errors_of(graph), "no_such_device: 'far1' requests /device:GPU:5 (from the file)");
  CHECK_HAS(errors_of(graph),
            "it shares a device with 'v', and VariableV2 (dtype=int32) has no GPU kernel");
  CHECK(errors[1].nodes == std::vector<std::string>{"far1", "far2"});
  CHECK(graph.device("left") == "none");
  CHECK(graph.device("fine") == "GPU:0");
}

TEST_CASE("soft placement drops type and index, never the job") {
  const Analysis graph(R"(
    far NoOp @/gpu:5
    v VariableV2 dtype=int32 @/gpu:0
    left NoOp @/cpu:0
    right NoOp @/gpu:1 loc:@left
    lost NoOp @/job:ps)",
                       {.soft = true});
  CHECK(graph.device("far") == "GPU:0");
  CHECK(graph.device("v") == "CPU:0");
  CHECK(graph.device("left") == "GPU:0");
  CHECK(graph.device("right") == "GPU:0");
  CHECK(graph.placement.diagnostics.errors.size() == 1);
  CHECK(graph.device("lost") == "none");
}

TEST_CASE("errors that soft placement does not cure") {
  const Setup cpus{.cluster = R"({"jobs": {"localhost": {"cpus": 2}}})", .soft = true};
  CHECK_HAS(errors_of(Analysis("rnn CudnnRNN", cpus)), "needs a GPU");
  CHECK_HAS(errors_of(Analysis(
                "a VariableV2 @/cpu:0 \n b VariableV2 @/cpu:1 \n m ApplyMomentum a b", cpus)),
            "reference_conflict: 'b' requests /device:CPU:1");
  CHECK_HAS(spell(Analysis("a NoOp @gpu:0", cpus).requests.diagnostics.errors), "malformed_device");
}

TEST_CASE("the newer placer keeps an Identity between neighbours with the same request") {
  const auto identity_on = [](std::string_view after, const std::string& release) {
    return Analysis("x Placeholder \n a Neg x @/gpu:1 \n i Identity a \n" + std::string(after),
                    {.release = release})
        .device("i");
  };
  CHECK(identity_on("b Neg i @/gpu:1", "2.22") == "GPU:1");
  CHECK(identity_on("b Neg i @/gpu:1", "2.14") == "GPU:0");
  CHECK(identity_on("b Neg i @/device:GPU:1", "2.22") == "GPU:0");  // It compares the spelling.
  CHECK(identity_on("b Neg i @/gpu:1 \n c Neg i @/gpu:1", "2.22") == "GPU:0");
}

TEST_CASE("a misspelt job or device type gets a suggestion") {
  CHECK_HAS(errors_of(Analysis("a NoOp @/device:GPUU:0")), "did you mean 'GPU'?");
  CHECK_HAS(errors_of(Analysis("a NoOp @/device:TPU:0")), "2 GPUs) | add it");
  CHECK_HAS(errors_of(Analysis("a NoOp @/job:locahost")), "did you mean 'localhost'?");
}

TEST_CASE("a list of strings keeps its readers on the CPU") {
  const Analysis graph(R"(
    shape Const value={1}
    words EmptyTensorList shape shape element_dtype=string shape_type=int32
    numbers EmptyTensorList shape shape element_dtype=float shape_type=int32
    a Identity words T=variant
    b Identity a T=variant
    c Identity numbers T=variant)");
  CHECK(graph.device("b") == "CPU:0");
  CHECK(graph.device("c") == "GPU:0");
}

TEST_CASE("the placed graph drops a colocation that soft placement ignored") {
  const Analysis graph("a VariableV2 @/gpu:0 \n b VariableV2 @/gpu:1 loc:@a \n c NoOp loc:@a",
                       {.soft = true});
  const Editor edit = placed_edits(graph.input, graph.placement);
  CHECK(edit(1).device == "/job:localhost/replica:0/task:0/device:GPU:1");
  CHECK(edit(1).classes == std::vector<std::string>());
  CHECK_FALSE(edit(2).classes);
}

TEST_CASE("clusters") {
  const auto described = [](const std::string& text, std::optional<int32_t> gpus = std::nullopt) {
    std::string description;
    const std::string error =
        refusal([&] { description = Cluster::parse(text, "c", gpus).describe(); });
    return description + error;
  };
  CHECK(
      described(
          R"({"cluster": {"ps": ["a"], "worker": ["b", "c"]}, "task": {"type": "ps", "index": 0}})",
          4) == "ps: no GPU; worker: 2 tasks, 4 GPUs each");
  CHECK_HAS(described(R"({"jobs": {"ps": {"task": 2}}})"),
            "c:1: jobs.ps.task: unknown key 'task' | did you mean 'tasks'?");
  CHECK_HAS(described(R"({"jobs": {"ps": {"memory": "lots"}}})"), "'lots' is not a size");
  CHECK_HAS(described(R"({"jobs": {"ps": {}}, "local": "/job:chief"})"), "no task of this cluster");
  CHECK_HAS(described(R"({"jobs": {"ps": {"tasks": 1000000, "gpus": 1000000}}})"),
            "limit of 1,000,000 devices");
  CHECK_HAS(described(R"({"jobs": {}})"), "no devices");
  CHECK_HAS(described(R"({"jobs": {"ps": {}}})", 1), "drop --gpus");
}

TEST_CASE("the assumed cluster is the smallest that holds each device named") {
  const auto assumed = [](std::string_view lines, const std::string& plan = "{}") {
    return Cluster::smallest_for(Analysis(lines).requests, parse_plan(plan, "p")).describe();
  };
  CHECK(assumed("a NoOp") == "localhost: 1 GPU");
  CHECK(assumed("a NoOp @/gpu:3 \n b NoOp @/job:ps/task:1") ==
        "ps: 2 tasks, no GPU; worker: 4 GPUs");
  CHECK(assumed("a NoOp", R"({"scopes": [{"replica_setter": {"ps_tasks": 3}}]})") ==
        "ps: 3 tasks, no GPU; worker: 1 GPU");
}

}  // namespace
}  // namespace graphplace::test
