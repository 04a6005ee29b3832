#include "catalog/catalog.h"

#include "support/graphs.h"

namespace graphplace::test {
namespace {

TEST_CASE("every op of the catalog is found and parses") {
  const Catalog catalog = Catalog::shipped("");
  const auto names = catalog.op_names();
  CHECK(names.size() > 1500);
  for (const std::string_view name : names) REQUIRE(catalog.find(name));
  for (const char* absent : {"", "0", "Conv4D", "zzz"}) CHECK_FALSE(catalog.find(absent));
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

TEST_CASE("impossible outputs are refused") {
  const auto typing = [](std::string_view lines) {
    return refusal([&] { Analysis graph(lines); });
  };
  CHECK_HAS(typing("a Placeholder \n b Neg a:1"), "'a:1', but that Placeholder has 1 output");
  CHECK_HAS(typing("a NoOp \n b Neg a"), "write '^a'");
  CHECK_HAS(typing("a Split num_split=4000000000"), "no possible number of tensors");
}

}  // namespace
}  // namespace graphplace::test
