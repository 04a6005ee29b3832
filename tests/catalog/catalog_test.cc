#include "tensorflow/catalog/catalog.h"

#include <algorithm>

#include "support/graphs.h"

namespace graphplace::test {
namespace {

TEST_CASE("every op of each catalog parses, and GPU kernels are there") {
  for (const Catalog& catalog : Catalog::all_shipped()) {
    int on_gpu = 0;
    for (const std::string_view name : catalog.op_names()) {
      const auto kernels = catalog.find(name).value().kernels;
      on_gpu += std::any_of(kernels.begin(), kernels.end(),
                            [](const KernelDef& kernel) { return kernel.device == "GPU"; });
    }
    // A build without CUDA has a few dozen.
    CHECK(on_gpu > 650);
    for (const char* absent : {"", "0", "Conv4D", "zzz"}) CHECK_FALSE(catalog.find(absent));
  }
  CHECK(Catalog::shipped("").release() == "2.22");
  CHECK_HAS(refusal([] { Catalog::shipped("1.15"); }), "choose from 2.14");
}

TEST_CASE("kernels depend on types, defaults and labels") {
  const Analysis graph(R"(
    f VariableV2
    i VariableV2 dtype=int32
    p Placeholder dtype=string
    sum Sum f i
    labelled Neg f _kernel='none')");
  const auto on_gpu = [&](const char* name) {
    return graph.typed.kernels(graph.id(name))[DeviceSpec::kGpu].has_value();
  };
  CHECK(on_gpu("f"));
  CHECK_FALSE(on_gpu("i"));
  CHECK(on_gpu("p"));    // Through a DEFAULT kernel.
  CHECK(on_gpu("sum"));  // Through the default of Tidx.
  CHECK_FALSE(on_gpu("labelled"));
  CHECK(graph.typed.describe_kernel(graph.id("i")) == "VariableV2 (dtype=int32)");
}

TEST_CASE("an unknown op is assumed to run anywhere, and says so") {
  const Analysis graph("a MatMull \n b Neg a:1 T=int64");
  CHECK(graph.device("a") == "GPU:0");
  CHECK(graph.typed.type({0, 1}).dtype == DType::int64);
  CHECK_HAS(spell(graph.typed.diagnostics().warnings), "did you mean 'MatMul'?");
}

TEST_CASE("a MetaGraph's list of ops gives an unknown op its types") {
  const Analysis graph("table MyTable @/cpu:0 \n size MySize table",
                       {.meta = R"(meta_info_def { stripped_op_list {
    op { name: 'MyTable' output_arg { name: 'handle' type: DT_RESOURCE } }
    op { name: 'MySize' input_arg { name: 'handle' type: DT_RESOURCE } } } })"});
  CHECK(graph.device("size") == "CPU:0");
  CHECK(graph.typed.is_assumed(graph.id("size")));
}

TEST_CASE("what a node has wrong is a finding") {
  const auto errors = [](std::string_view lines) {
    return spell(Analysis(lines).typed.diagnostics().errors);
  };
  CHECK_HAS(errors("a Placeholder \n b Neg a:1"), "'a:1', but that Placeholder has 1 output");
  CHECK_HAS(errors("a NoOp \n b Neg a"), "write '^a'");
  CHECK_HAS(errors("a Placeholder \n b Assign a a"),
            "takes float32_ref | give it the variable itself");
  CHECK_HAS(errors("a Placeholder \n b Cast a SrcT=float"), "'b' lacks the attribute 'DstT'");
  CHECK_HAS(errors("c Const value={1} dtype=float"),
            "has the dtype float32, but its value is int32");
  CHECK_HAS(spell(Analysis("a* NoOp").typed.diagnostics().warnings), "invalid_name");
  CHECK(errors("v VariableV2 shape=[] \n b Neg v").empty());
  CHECK_HAS(refusal([] { Analysis graph("a Split num_split=4000000000"); }),
            "not a valid number of tensors");
}

}  // namespace
}  // namespace graphplace::test
