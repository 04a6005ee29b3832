#include <fmt/core.h>

#include "support/graphs.h"
#include "tensorflow/functions/lower.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::test {
namespace {

std::string call(std::string_view name, std::string_view function, std::string_view rest) {
  return fmt::format("{} PartitionedCall f=&{} Tin=<float> Tout=<float> {}\n", name, function,
                     rest);
}

Setup with_library(std::string library, std::string plan = "{}") {
  return {.plan = std::move(plan), .library = std::move(library)};
}

std::string two_steps() { return function_text("f x -> b:y:0", "a Neg x @/cpu:0 \n b Neg a:y:0"); }

// The file as `place -o` or, unplaced, `place --requested -o` writes it.
GraphFile rewritten(const Analysis& graph, bool placed) {
  const Editor edits = placed ? placed_edits(graph.input, graph.placement)
                              : requested_edits(graph.model, graph.requests);
  std::string bytes;
  write_wire(graph.file, write_back(graph.file.model, graph.model, edits),
             [&](std::string_view part) { bytes += part; });
  return parse(bytes);
}

// "f: a=/cpu:0 b=;" for each function.
std::string body_requests(const GraphFile& file) {
  std::string text;
  const FunctionLibrary& library = file.model.functions;
  for (FunctionId function = 0; function < library.size(); ++function) {
    text += fmt::format("{}:", library.name(function));
    for (const std::string_view node : function_nodes(library.definition(function))) {
      const std::string_view device = wire::bytes_field(node, node_field::kDevice);
      text += fmt::format(" {}={}", wire::bytes_field(node, node_field::kName),
                          device.substr(device.rfind('/') + 1));
    }
    text += ";";
  }
  return text;
}

TEST_CASE("a body is named under its call, and fills its requests from the call's") {
  const Analysis graph(
      "in Placeholder\n" + call("c", "f", "in @/job:localhost/gpu:1") + "out Neg c",
      with_library(two_steps()));
  CHECK(graph.request("c/a") == "/job:localhost/device:CPU:0");
  CHECK(graph.device("c/b") == "GPU:1");
  CHECK(graph.device("Func/c/output/_1") == "GPU:1");
  CHECK(graph.model.written_op(graph.id("c")) == "PartitionedCall");
  CHECK(graph.model.graph.inputs(graph.id("out"))[0].node == graph.id("Func/c/output/_1"));
  CHECK(graph.model.sinks() == std::vector{graph.id("out")});
}

TEST_CASE("shapes flow through a call") {
  const Analysis graph("in Placeholder shape=[2,3]\n" + call("c", "f", "in"),
                       with_library(two_steps()));
  CHECK(graph.shape("c") == "[2, 3]");
}

TEST_CASE("a function called by its own name runs on one device") {
  const Analysis graph(
      "in Placeholder \n c f in @/gpu:1",
      with_library(two_steps(),
                   R"({"scopes": [{"match": {"name": "c/a"}, "override": "/cpu:0"}]})"));
  CHECK(graph.device("c/a") == "GPU:1");
  CHECK_HAS(spell(graph.requests.diagnostics.warnings), "TensorFlow derives the requests");
}

TEST_CASE("a function's own attributes come from its call") {
  const std::string generic = R"(function {
    signature { name: 'g' input_arg { name: 'x' type_attr: 'T' } output_arg { name: 'y' type_attr: 'T' }
                attr { name: 'T' type: 'type' } }
    node_def { name: 'n' op: 'Neg' input: 'x' attr { key: 'T' value { placeholder: 'T' } } }
    ret { key: 'y' value: 'n:y:0' } })";
  const Analysis graph("f Placeholder \n i Placeholder dtype=int64 \n a g f \n b g i T=int64",
                       with_library(generic));
  CHECK(graph.typed.type({graph.id("a/n"), 0}).dtype == DType::float32);
  CHECK(graph.typed.type({graph.id("b/n"), 0}).dtype == DType::int64);
}

TEST_CASE("calls that TensorFlow leaves whole stay one node") {
  for (const char* mark : {"attr { key: '_noinline' value { b: true } }",
                           "attr { key: 'api_implements' value { s: 'lstm' } }"}) {
    const Analysis graph("in Placeholder\n" + call("c", "f", "in"),
                         with_library(function_text("f x -> x", "", mark)));
    CHECK(graph.model.graph.size() == 2);
    CHECK_HAS(spell(graph.typed.diagnostics().warnings), "function_call");
  }
  CHECK(Analysis("in Placeholder\n" + call("c", "f", "in _XlaMustCompile=true"),
                 with_library(two_steps()))
            .model.graph.size() == 2);
}

TEST_CASE("a plan moves a body with its call, and one node of it by name") {
  const Analysis graph("in Placeholder\n" + call("c", "f", "in") + call("d", "f", "c"),
                       with_library(two_steps(), R"({"scopes": [
    {"match": {"op": "PartitionedCall"}, "device": "/gpu:1"}, {"match": {"name": "d/b"}, "device": "/gpu:0"}]})"));
  CHECK(graph.device("c/a") == "CPU:0");
  CHECK(graph.device("c/b") == "GPU:1");
  CHECK(graph.device("d/b") == "GPU:0");
  CHECK(body_requests(rewritten(graph, false)) ==
        "f: a=cpu:0 b=;f_copy_1: a=cpu:0 b=device:GPU:0;");
}

TEST_CASE("a function is copied only where its calls differ") {
  const std::string library =
      two_steps() + function_text("outer x -> inner:output:0", call("inner", "f", "x"));
  const std::string same =
      "in Placeholder\n" + call("c", "outer", "in @/gpu:1") + call("d", "outer", "c @/gpu:1");
  CHECK(body_requests(rewritten(Analysis(same, with_library(library)), true)) ==
        "f: a=device:CPU:0 b=device:GPU:1;outer: inner=device:GPU:1;");

  const Analysis differing(same + call("e", "outer", "d @/gpu:0"), with_library(library));
  const GraphFile file = rewritten(differing, true);
  CHECK(body_requests(file) ==
        "f: a=device:CPU:0 b=device:GPU:1;f_copy_1: a=device:CPU:0 b=device:GPU:0;"
        "outer: inner=device:GPU:1;outer_copy_1: inner=device:GPU:0;");
  CHECK(file.model.graph.attr(file.model.graph.find("e"), "f").functions()[0] == "outer_copy_1");
  CHECK(find_attr(function_nodes(file.model.functions.definition(3))[0], "f").functions()[0] ==
        "f_copy_1");
  // Requests that follow from the calls need no copy.
  CHECK(rewritten(differing, false).model.functions.size() == 2);
}

TEST_CASE("a function that a dataset also runs keeps its own requests") {
  const Analysis graph("in Placeholder\n" + call("c", "f", "in") +
                           "rows Placeholder dtype=variant \n map MapDataset rows f=&f",
                       with_library(two_steps()));
  CHECK(body_requests(rewritten(graph, true)) ==
        "f: a=cpu:0 b=;f_copy_1: a=device:CPU:0 b=device:GPU:0;");
}

TEST_CASE("a colocation inside a body is written by its own names") {
  const Analysis graph(
      "in Placeholder\n" + call("c", "f", "in"),
      with_library(two_steps(), R"({"colocate": [{"match": {"name": "c/b"}, "with": "c/a"}]})"));
  CHECK(graph.device("c/b") == "CPU:0");
  const GraphFile file = rewritten(graph, false);
  CHECK(find_attr(function_nodes(file.model.functions.definition(0))[1], kClassAttr).strings()[0] ==
        "loc:@a");
}

TEST_CASE("a body's name that the file has too ties the two, as in TensorFlow") {
  const Analysis graph("in Placeholder \n c/a Neg in\n" + call("c", "f", "in"),
                       {.library = two_steps(), .is_traced = true});
  CHECK(graph.device("c/a~2") == "CPU:0");
  CHECK(graph.device("c/a") == "CPU:0");
}

// What the restore function of a SavedModel does: it assigns under a request for the CPU.
constexpr std::string_view kRestoreLines =
    "w VarHandleOp shape=[2] \n in Placeholder shape=[2] \n"
    "c StatefulPartitionedCall f=&f w in Tin=<resource,float> Tout=<float>";
std::string restore_function() {
  return function_text("f v:resource x -> x", "set AssignVariableOp v x @/cpu:0");
}

TEST_CASE("a session places a variable before it opens the calls that take it") {
  for (const bool is_traced : {false, true}) {
    const Analysis graph(kRestoreLines, {.library = restore_function(), .is_traced = is_traced});
    CHECK(graph.device("w") == "GPU:0");
    CHECK(graph.device("c/set") == "GPU:0");
  }
}

TEST_CASE("a body is placed softly in a session, and as asked in a traced function") {
  const std::string library = function_text("f x -> a:y:0", "a Neg x @/gpu:7");
  const std::string lines = "in Placeholder\n" + call("c", "f", "in");
  const Analysis session(lines, {.library = library});
  CHECK(session.device("c/a") == "GPU:0");
  CHECK_HAS(spell(soft_warnings(session.input, session.placement)), "request_dropped_in_function");
  const Analysis traced(lines, {.library = library, .is_traced = true});
  CHECK_HAS(spell(traced.placement.diagnostics.errors), "no_such_device");
}

TEST_CASE("a Case with a constant index takes one branch") {
  const Analysis graph(
      "in Placeholder shape=[2] \n i Const value={1}! \n"
      "c Case i in Tin=<float> Tout=<float> branches=(&f,&f) _lower_using_switch_merge=true",
      with_library(two_steps()));
  CHECK(graph.shapes.dead[graph.id("c/branch0/_0/b")]);
  CHECK_FALSE(graph.shapes.dead[graph.id("c/branch1/_1/b")]);
  CHECK(graph.shape("c") == "[2]");
}

TEST_CASE("recursion, broken bodies and endless growth are refused") {
  const auto lowering = [](const std::string& library) {
    return refusal(
        [&] { Analysis graph("in Placeholder\n" + call("c", "f", "in"), with_library(library)); });
  };
  const auto calling = [](const std::string& name, const std::string& callee) {
    return function_text(name + " x -> b:output:0",
                         call("a", callee, "x") + call("b", callee, "a:output:0"));
  };
  CHECK_HAS(lowering(calling("f", "g") + calling("g", "f")),
            "recursive, and cannot be inlined: f -> g -> f");
  CHECK_HAS(lowering(function_text("f x -> a:y:0", "a Neg y")), "function 'f': 'a' reads 'y'");
  CHECK_HAS(lowering(function_text("f x -> a:z:0", "a Neg x")), "write NODE:OUTPUT:INDEX");
  CHECK_HAS(lowering(function_text("f x -> a:y:0", "a Neg b:y:0 \n b Neg a:y:0")), "cycle");

  const std::string stem(2000, 'n');
  std::string doubling = calling("f", "f0") + function_text("f40 x -> x", "");
  for (int i = 0; i < 40; ++i) {
    doubling += function_text(fmt::format("f{} x -> x", i),
                              call(stem + "a", fmt::format("f{}", i + 1), "x") +
                                  call(stem + "b", fmt::format("f{}", i + 1), "x"));
  }
  CHECK_HAS(lowering(doubling), "would add more than the limit of");
}

TEST_CASE("a call that does not fit its function is a finding") {
  const Analysis graph(
      "in Placeholder\n" + call("c", "ff", "in") + "d PartitionedCall f=&f Tin=<> Tout=<float>",
      with_library(two_steps()));
  const std::string errors = spell(graph.lowered.diagnostics.errors);
  CHECK_HAS(errors,
            "missing_function: 'c' calls 'ff', which the file's library lacks | did you mean 'f'?");
  CHECK_HAS(
      errors,
      "function_mismatch: 'd' calls 'f', which is (float32) -> (float32), as () -> (float32)");
}

}  // namespace
}  // namespace graphplace::test
