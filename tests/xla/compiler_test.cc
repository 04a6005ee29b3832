#include "xla/compiled.h"

namespace graphplace::test {
namespace {

// `x` and `a` have 4 MB each.
const std::string kStart = R"(
    x Placeholder shape=[1000,1000]
    all Const value={0,1}
    a MatMul x x
  )";

Compiled summed(const std::string& lines, double capability = 8.0) {
  return Compiled(kStart + lines + "\n out Sum last all", {capability});
}

TEST_CASE("XLA fuses a chain of element-wise ops into what ends it") {
  const Compiled call = summed("b Tanh a \n c Mul b x \n last Neg c");
  CHECK(call.held() == "a=4000000");
  CHECK(call.moved() == "a=8000000 out=8000004");
  CHECK(call.block_bytes == 4160000);
}

TEST_CASE("XLA drops what only a shape or nothing needs, and computes equal nodes once") {
  CHECK(summed("b MatMul a a \n s Shape b \n ones Fill s one \n one Const value={1}! dtype=float "
               "\n last Mul a ones")
            .moved() == "a=8000000 out=4000004");
  CHECK(summed("twin MatMul x x \n last MatMul a twin").moved() ==
        "a=8000000 last=8000000 out=4000004");
}

TEST_CASE("XLA stores what a matmul reads, unless Triton can compute it from one tensor") {
  const std::string lines = "b Tanh a \n c MatMul b x \n last Mul c a";
  CHECK(summed(lines).held() == "a=4000000 c=4000000");
  CHECK(summed(lines, 7.5).held() == "a=4000000 b=4000000 c=4000000");
  CHECK(summed("b Mul a x \n c MatMul b x \n last Mul c a").held() ==
        "a=4000000 b=4000000 c=4000000");
}

TEST_CASE("XLA computes a cheap op again for each reader, and stores a dear one") {
  const std::string readers = " \n b Mul e x \n c MatMul b x \n d Mul c a \n last Mul d e";
  CHECK(summed("e Neg a" + readers).held() == "a=4000000 b=4000000 c=4000000");
  CHECK(summed("once Erfc a \n e Erfc once" + readers).held() ==
        "a=4000000 b=4000000 c=4000000 once=4000000");
}

TEST_CASE("XLA writes an element-wise result over an operand that dies, but not a softmax") {
  const std::string ending = "\n narrow Placeholder shape=[1000,1] \n last MatMul b narrow";
  CHECK(summed("b Mul a x" + ending).held() == "b=4000000 last=4000");
  CHECK(summed("b Softmax a" + ending).held() == "a=4000000 b=4000000");
}

TEST_CASE("XLA never writes over what cuBLAS gives, though cuBLAS may add a bias itself") {
  const std::string ending = "\n narrow Placeholder shape=[1000,1] \n last MatMul b narrow";
  const std::string centred = "mean Mean a all \n b Sub a mean" + ending;
  CHECK(summed(centred).held() == "b=4000000 last=4000");
  CHECK(summed(centred, 7.5).held() == "a=4000000 b=4000000");
  CHECK(summed("b Relu a" + ending, 7.5).held() == "b=4000000 last=4000");
}

TEST_CASE("XLA lends a result's buffer to earlier tensors") {
  CHECK(Compiled(kStart + "out Tanh a").block_bytes == 0);
  CHECK(Compiled(kStart + "b MatMul a a \n out MatMul b b").held() == "b=4000000");
}

TEST_CASE("XLA finishes one large tensor before it starts the next") {
  const Compiled call = summed(R"(
    y Placeholder shape=[1000,1000]
    narrow Placeholder shape=[1000,1]
    b MatMul y y
    from_a MatMul a narrow
    from_b MatMul b narrow
    last Mul from_a from_b)");
  CHECK(call.block_bytes == 4168320);
}

TEST_CASE("XLA updates variables in place") {
  const std::string scalar = "rate Placeholder shape=[] \n";
  const Compiled resource(kStart + scalar + R"(
    w VarHandleOp shape=[1000,1000]
    out ResourceApplyGradientDescent w rate a)");
  CHECK(resource.held() == "a=4000000");
  CHECK(resource.moved() == "a=8000000 out=12000004");
  const Compiled reference(kStart + scalar + R"(
    w VariableV2 shape=[1000,1000]
    m VariableV2 shape=[1000,1000]
    update ApplyMomentum w m rate a rate
    out NoOp ^update)");
  CHECK(reference.held() == "a=4000000");
  CHECK(reference.moved() == "a=8000000 update=20000004");
  CHECK(Compiled(kStart + "w VarHandleOp shape=[1000,1000] \n out AssignVariableOp w a").held() ==
        "");
}

const std::string kImage = R"(
    x Placeholder shape=[10,100,100,10]
    f Placeholder shape=[3,3,10,10]
    all Const value={0,1,2,3}
    out Sum last all
    a Conv2D x f strides=(1,1,1,1) padding='SAME'
  )";

TEST_CASE("XLA copies what cuDNN wants in another layout, or padded evenly") {
  CHECK(Compiled(kImage + "last Identity a").held() == "a=8003600");
  // 101 rows and columns, and the filter.
  CHECK(Compiled(kImage + "last Conv2D a f strides=(1,2,2,1) padding='SAME'").held() ==
        "a=4003600 last=4080400");
}

TEST_CASE("XLA's gradient of a Relu reads its input") {
  CHECK(Compiled(kImage + R"(
    r Relu a
    b Conv2D r f strides=(1,1,1,1) padding='SAME'
    last ReluGrad b r)")
            .held() == "a=4003600 b=4000000 r=4000000");
}

TEST_CASE(
    "XLA's gradient of a max pooling scatters by four indices, into zeros that a Relu shares") {
  const std::string window = " ksize=(1,2,2,1) strides=(1,2,2,1) padding='VALID' \n";
  const Compiled call(kImage + "r Relu a \n p MaxPool r" + window + "g MaxPoolGrad r p p" + window +
                      "last ReluGrad g r");
  // The zeros go by the Relu's name. Their copy and the indices go by the gradient's.
  CHECK(call.held() == "a=4000000 g=8000000 r=4000000");
}

TEST_CASE("XLA transposes a convolution's result back into the graph's layout") {
  const std::string image =
      kImage.substr(0, kImage.find("out Sum")) + "a Conv2D x f strides=(1,1,1,1) padding='SAME' \n";
  CHECK(Compiled(image + "out Relu a").moved() == "a=16010800 out=8000000");
  CHECK(Compiled(image + "out Relu a").held() == "a=4003600");
}

TEST_CASE("XLA repeats a concatenation in its readers, unless its first piece ends within a warp") {
  const auto joined_at = [](const std::string& columns) {
    return summed("w Placeholder shape=[1000," + columns + R"(]
      axis Const value={1}!
      first MatMul x w
      both ConcatV2 first a axis N=2
      mean Mean both all
      last Sub both mean)");
  };
  const Compiled even = joined_at("992"), odd = joined_at("1000");
  CHECK_FALSE(even.kernels.contains(even.graph.id("both")));
  CHECK(odd.held() == "a=4000000 both=8000000 first=4000000");
}

TEST_CASE("XLA stores a cross-entropy's shifted logits, if a row fits one of Triton's tiles") {
  const auto with_classes = [](const std::string& classes) {
    return summed("w Placeholder shape=[1000," + classes + R"(]
      labels Placeholder shape=[1000] dtype=int32
      logits MatMul x w
      last SparseSoftmaxCrossEntropyWithLogits logits labels Tlabels=int32)");
  };
  CHECK(with_classes("10000").held() == "last=40000000 logits=40000000");
  CHECK(with_classes("20000").held() == "last=12000 logits=80000000");
}

TEST_CASE("XLA stores what is gathered for a softmax, as Triton cannot gather") {
  CHECK(Compiled(R"(
    x Placeholder shape=[10,50,50,10]
    size Const value={100,100}
    large ResizeBilinear x size
    out Softmax large)")
            .held() == "large=8000000");
}

TEST_CASE("XLA stores random bits, and sorts whole rows for the top k") {
  CHECK(summed("s Const value={1000,1000} \n u RandomUniform s T=int32 \n last Mul a u").held() ==
        "a=4000000 u=4000000");
  CHECK(summed("k Const value={50}! \n last TopKV2 a k").held() ==
        "a=4000000 last=12000000 last=8000000");
}

TEST_CASE("the bounds of XLA's block allow for cuBLAS and for rematerialization") {
  const std::string lines = "b Tanh a \n c MatMul b x \n d MatMul c x \n last Mul d a";
  const Compiled call = summed(lines);
  CHECK(call.held() == "a=4000000 c=4000000 d=4000000");
  // The margin, and the workspace of cuBLAS.
  CHECK(call.most_block_bytes == 16200000 + (4 << 20));
  CHECK(call.least_block_bytes == 6400000);
  CHECK(summed(lines, 7.5).least_block_bytes == 9600000);
}

TEST_CASE("what is unknown in XLA's block is left out, and is not 0") {
  const Compiled open(
      "x Placeholder shape=[?,10] \n a MatMul x x transpose_b=true \n out MatMul a x");
  CHECK(open.left_out.unbounded == std::set<Port>{{open.graph.id("a"), 0}});

  const std::string hidden =
      "x Placeholder shape=[10] \n out XlaCallModule x Tin=<float> Tout=<float>";
  CHECK(Compiled(hidden).left_out.unbounded.size() == 1);
  const Compiled told(hidden, {.sizes = {{"out", 5000}}});
  CHECK(told.left_out.tensors.empty());
  CHECK(told.held() == "out=5000");
}

TEST_CASE("an op that XLA's model does not know stores its operands and results") {
  CHECK(summed("b Neg a \n last Cholesky b").held() == "b=4000000 last=4000000");
}

}  // namespace
}  // namespace graphplace::test
