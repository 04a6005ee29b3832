#include <fmt/core.h>

#include "base/base64.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

// Its last node is the one under test.
GraphFile after_inputs(std::string_view node) {
  return parse(fmt::format(R"({{"node": [
    {{"name": "x", "op": "Placeholder", "attr": {{"dtype": "float16"}}}},
    {{"name": "i", "op": "Const", "attr": {{"dtype": "int64", "value": 0}}}},
    {{"name": "n", {}}}]}})",
                           node));
}

Attr attr_of(const GraphFile& file, std::string_view name) {
  return file.model.graph.attr(file.model.graph.size() - 1, name);
}

TEST_CASE("base64 goes both ways, and takes only what an encoder writes") {
  for (const std::string bytes : {"", "a", "ab", "abc", "\xff\xfe\xfd\xfc"})
    CHECK(from_base64(to_base64(bytes)) == bytes);
  CHECK(to_base64("SAME") == "U0FNRQ==");
  for (const char* text : {"VALID", "REFLECT", "loc:@v"}) CHECK_FALSE(from_base64(text));
}

TEST_CASE("a word is never taken for base64, plain or wrapped") {
  for (const std::string_view form :
       {R"("padding": "SAME", "data_format": "NHWC")",
        R"("padding": {"s": "SAME"}, "data_format": {"s": "NHWC"})",
        R"("padding": {"s": "U0FNRQ=="}, "data_format": {"s": "TkhXQw=="})"}) {
    const GraphFile file = parse(
        fmt::format(R"({{"node": [{{"name": "c", "op": "Conv2D", "attr": {{{}}}}}]}})", form));
    CHECK(attr_of(file, "padding").string() == "SAME");
    CHECK(attr_of(file, "data_format").string() == "NHWC");
  }
  CHECK(
      attr_of(after_inputs(R"("op": "CudnnRNN", "attr": {"rnn_mode": {"s": "lstm"}})"), "rnn_mode")
          .string() == "lstm");
  CHECK(attr_of(after_inputs(R"("op": "NoOp", "attr": {"_class": {"list": {"s": ["loc:@x"]}}})"),
                "_class")
            .strings()[0] == "loc:@x");
}

TEST_CASE("bytes that are no text stay bytes in standard JSON") {
  const GraphFile file =
      parse(R"({"node": [{"name": "n", "op": "NoOp", "attr": {"_config": {"s": "CAEQ"}}}]})");
  CHECK(attr_of(file, "_config").string() == "\x08\x01\x10");
  CHECK_FALSE(file.is_hand_written);
}

TEST_CASE("plain values take the type that the op declares") {
  const GraphFile file =
      after_inputs(R"("op": "FIFOQueueV2", "attr": {"component_types": ["DT_INT32", "double"],
      "shapes": [[null, 784], [], null], "capacity": 8, "shared_name": "AAAA", "_class": "loc:@x"})");
  CHECK(dtype_name(attr_of(file, "component_types").types()[1].dtype) == "float64");
  CHECK(attr_of(file, "shapes").shapes() ==
        std::vector{Shape{kUnknownDim, 784}, Shape::scalar(), Shape()});
  CHECK(attr_of(file, "capacity").integer() == 8);
  CHECK(attr_of(file, "shared_name").string() == "AAAA");
  CHECK(attr_of(file, "_class").strings()[0] == "loc:@x");
  CHECK(attr_of(after_inputs(R"("op": "Custom", "attr": {"T": "int32"})"), "T").type().dtype ==
        DType::int32);
}

TEST_CASE("a constant's value gives its dtype and shape") {
  const auto constant = [](std::string_view value) {
    const GraphFile file =
        after_inputs(fmt::format(R"("op": "Const", "attr": {{"value": {}}})", value));
    return dtype_name(attr_of(file, "dtype").type().dtype) +
           attr_of(file, "value").tensor().shape().to_string();
  };
  CHECK(constant("[[1, 2, 3]]") == "int32[1, 3]");
  CHECK(constant("1.0") == "float32[]");
  CHECK(constant("[1, 5000000000]") == "int64[2]");
  CHECK(constant(R"(["a"])") == "string[1]");
  CHECK(constant(R"({"dtype": "bfloat16", "shape": [784, 10]})") == "bfloat16[784, 10]");
}

TEST_CASE("types and counts follow from the inputs") {
  const GraphFile concat = after_inputs(R"("op": "ConcatV2", "input": ["x", "x", "x", "i"])");
  CHECK(attr_of(concat, "N").integer() == 3);
  CHECK(dtype_name(attr_of(concat, "T").type().dtype) == "float16");
  CHECK(attr_of(concat, "Tidx").type().dtype == DType::int64);  // Though it has a default.
  CHECK(attr_of(after_inputs(R"("op": "IdentityN", "input": ["x", "i"])"), "T").types().size() ==
        2);
  CHECK_FALSE(attr_of(after_inputs(R"("op": "Cast", "input": "x")"), "DstT"));
}

TEST_CASE("an empty shape is a scalar's") {
  const GraphFile file =
      after_inputs(R"("op": "Placeholder", "attr": {"dtype": "bool", "shape": []})");
  CHECK(info(file.model).producer > kLastProducerWithoutScalars);
}

TEST_CASE("a mistake in plain JSON names its line and key") {
  const auto reading = [](std::string_view node) { return refusal([&] { after_inputs(node); }); };
  CHECK_HAS(
      reading(R"("op": "Conv2D", "attr": {"stride": [1]})"),
      "graph:4: node[2].attr.stride: this op has no attribute 'stride' | did you mean 'strides'?");
  CHECK_HAS(reading(R"("op": "Conv2D", "attr": {"padding": "same"})"), "choose from SAME, VALID");
  CHECK_HAS(reading(R"("op": "Conv2D", "attr": {"padding": "U0FNRQ=="})"), "write \"SAME\"");
  CHECK_HAS(reading(R"("op": "Conv2D", "attr": {"strides": ["a"]})"), "expected a whole number");
  CHECK_HAS(reading(R"("op": "MaxPool", "attr": {"ksize": 2})"), "expected a list");
  CHECK_HAS(reading(R"("op": "Const", "attr": {"dtype": "int64", "value": 9223372036854775808})"),
            "9223372036854775808 is out of range");
  CHECK_HAS(reading(R"("op": "Neg", "inputs": ["x"])"), "did you mean 'input'?");
  CHECK_HAS(reading(R"("op": "Neg", "attr": {"T": "flaot32"})"), "did you mean 'float32'?");
  CHECK_HAS(reading(R"("op": "Neg", "attr": {"T": {"type": "DT_FLAOT"}})"), "graph:4: node[2]");
  CHECK_HAS(reading(R"("op": "Const", "attr": {"value": [[1], [2, 3]]})"), "rows differ");
  CHECK_HAS(reading(R"("op": "Const", "attr": {"dtype": "uint8", "value": 256})"), "out of range");
}

}  // namespace
}  // namespace graphplace::test
