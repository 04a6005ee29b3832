// The reference itself, on inputs small enough to work out on paper.

#include "replay/engine/reference.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "replay/common/elements.h"
#include "replay/engine/kernels.h"

namespace graphplace::replay::test {
namespace {

using Numbers = std::vector<double>;

// `given` holds what the kernel reads and `wanted` what it writes, both in memory order.
void check_reference(const Task& kernel, const std::vector<Numbers>& given,
                     const std::vector<Numbers>& wanted) {
  Operands operands = operands_of(kernel);
  auto next_given = given.begin();
  for (Tensor& tensor : operands) {
    tensor.materialise(0);
    if (tensor.role() == Role::output) continue;
    const Numbers& numbers = *next_given++;
    REQUIRE(numbers.size() == tensor.elements());
    Array{tensor.data(), tensor.element()}.visit([&](auto* all) {
      std::ranges::transform(numbers, all, convert<std::remove_pointer_t<decltype(all)>, double>);
    });
  }

  const Expectations expected = reference(kernel, operands);
  auto next_wanted = wanted.begin();
  for (const Tensor& tensor : operands) {
    if (tensor.role() == Role::input) continue;
    const Numbers& numbers = *next_wanted++;
    std::set<int64_t> checked;
    for (const Expectations::Entry& entry : expected.entries()) {
      if (entry.tensor != &tensor) continue;
      INFO(tensor.name(), " at ", entry.offset);
      CHECK(entry.estimate.value == doctest::Approx(numbers.at(entry.offset)).epsilon(1e-6));
      checked.insert(entry.offset);
    }
    CHECK(checked.size() == numbers.size());
  }
}

TEST_CASE("the reference multiplies matrices") {
  check_reference(matmul({1, 2, 3, 1}), {{1, 2, 3, 4, 5, 6}, {1, 10, 100}}, {{321, 654}});
  check_reference(matmul({1, 2, 3, 1, true}), {{1, 2, 3, 4, 5, 6}, {1, 10, 100}}, {{531, 642}});
  check_reference(matmul({1, 1, 2, 2, false, true}), {{1, 10}, {1, 2, 3, 4}}, {{21, 43}});
}

TEST_CASE("the reference convolves with stride, dilation and padding") {
  // The windows lie on (padding, x1) and (x1, x3).
  const Image op = {1, 1, 1, axis(1), axis(4, 2, 2, 1, 0, 2)};
  check_reference(image(Family::conv_forward, op), {{1, 2, 3, 4}, {10, 100}}, {{200, 420}});
  check_reference(image(Family::conv_backward_data, op), {{10, 100}, {1, 2}}, {{0, 120, 0, 200}});
  check_reference(image(Family::conv_backward_filter, op), {{1, 2, 3, 4}, {1, 10}}, {{20, 42}});
}

TEST_CASE("the reference reads NHWC, NCHW and HWIO") {
  Image op = {1, 2, 2, axis(1), axis(2)};
  const std::vector<Numbers> given = {{1, 2, 3, 4}, {1, 0, 10, 100}};
  check_reference(image(Family::conv_forward, op), given, {{21, 200, 43, 400}});
  op.channels_first = true;
  check_reference(image(Family::conv_forward, op), given, {{31, 42, 300, 400}});
}

TEST_CASE("the reference pools without counting padding") {
  Image op = {1, 1, 1, axis(4, 3, 2, 0, 1), axis(1)};
  const Numbers x = {-4, -3, -2, -6};
  check_reference(image(Family::pool_forward, op), {x}, {{-2, -2}});
  check_reference(image(Family::pool_backward, op), {x, {3, 10}}, {{0, 0, 13, 0}});
  op.average = true;
  check_reference(image(Family::pool_forward, op), {x}, {{-3, -4}});
  check_reference(image(Family::pool_backward, op), {x, {3, 10}}, {{1, 1, 6, 5}});
}

TEST_CASE("the reference normalises batches") {
  Image op = {2, 1, 1, axis(1), axis(1)};
  const Task forward = image(Family::batch_norm_forward, op);
  const Numbers deviation_of_2 = {4 - kBatchNormEpsilon};
  check_reference(forward, {{1, 5}, {6}, {1}, deviation_of_2, {10}}, {{10, 22}});
  const std::vector<Numbers> given = {{1, 5}, {6}, {1}, deviation_of_2, {1, 3}};
  check_reference(image(Family::batch_norm_backward, op), given, {{3, 9}, {6}, {4}});

  op.training = true;
  const double swing = 12 / std::sqrt(4 + kBatchNormEpsilon);
  check_reference(image(Family::batch_norm_forward, op), {{1, 5}, {6}, {10}},
                  {{3}, {4}, {10 - swing, 10 + swing}});
  check_reference(image(Family::batch_norm_backward, op), given, {{-3, -15}, {6}, {4}});
}

TEST_CASE("the reference picks, ranks, adds and broadcasts") {
  check_reference(gather({2, 2, 1, 3}), {{1, 2, 3, 4}, {1, 1, 0}}, {{2, 2, 1, 4, 4, 3}});
  check_reference(top_k({1, 5, 3}), {{3, 9, -1, 3, 2}}, {{9, 3, 3}, {1, 0, 3}});
  check_reference(add_n({3, 2}), {{1, 2}, {10, 20}, {100, 200}}, {{111, 222}});
  check_reference(elementwise(Formula::sub, {2, 1}, {1, 2}), {{10, 20}, {1, 2}}, {{9, 8, 19, 18}});
}

TEST_CASE("the reference takes a gradient's operands in TensorFlow's order") {
  const auto check_pair = [](Formula formula, double a, double b, double result) {
    check_reference(elementwise(formula, {}, {}), {{a}, {b}}, {{result}});
  };
  check_pair(Formula::relu_grad, -3, 2, -3);
  check_pair(Formula::relu6_grad, 3, 6, 0);
  check_pair(Formula::sigmoid_grad, 0.25, 16, 3);
  check_pair(Formula::tanh_grad, 0.5, 4, 3);
  check_pair(Formula::sqrt_grad, 2, 12, 3);
  check_pair(Formula::rsqrt_grad, 2, 3, -12);
  check_pair(Formula::div_no_nan, 2, 0, 0);
}

TEST_CASE("the reference updates variables") {
  check_reference(update({Optimizer::sgd, false, 1}), {{2}, {1}}, {{0.75}});
  check_reference(update({Optimizer::momentum, false, 1}), {{1}, {1}, {10}}, {{-0.25}, {10}});
  check_reference(update({Optimizer::momentum, true, 1}), {{2}, {1}, {0}}, {{0.525}, {2}});
  check_reference(update({Optimizer::adagrad, false, 1}), {{4}, {1}, {9}}, {{0.9}, {25}});
  // sqrt(1 - 0.95^10) / (1 - 0.9^10) = 0.9725659
  check_reference(update({Optimizer::adam, false, 1}), {{2}, {1}, {1}, {4}},
                  {{1 - 0.125 * 0.9725659 * 1.1 / 2.01}, {1.1}, {4}});
  const double velocity = 0.9 + 0.25 / std::sqrt(4.01);
  check_reference(update({Optimizer::rms_prop, false, 1}), {{2}, {1}, {4}, {1}},
                  {{1 - velocity}, {4}, {velocity}});
}

TEST_CASE("the reference's other optimizers follow TensorFlow's documentation") {
  const auto check_one = [](Optimizer optimizer, const std::vector<Numbers>& given,
                            const std::vector<Numbers>& wanted) {
    check_reference(update({optimizer, false, 1}), given, wanted);
  };
  check_one(Optimizer::proximal_sgd, {{2}, {1}}, {{(0.75 - 1.0 / 256) / (1 + 1.0 / 128)}});
  check_one(Optimizer::add_sign, {{2}, {1}, {-1}}, {{0.875}, {-0.7}});
  check_one(Optimizer::adamax, {{2}, {1}, {1}, {1}},
            {{1 - 0.125 / 0.6513216 * 1.1 / 2.01}, {1.1}, {2}});
  check_one(Optimizer::ftrl, {{4}, {1}, {9}, {2}}, {{(10 - 1.0 / 32) / 40.125}, {25}, {-10}});
  check_one(Optimizer::adadelta, {{2}, {1}, {4}, {4}}, {{0.75}, {4}, {4}});
}

TEST_CASE("the reference applies an epilogue in order") {
  check_reference(with({true, true, true}, matmul({1, 1, 1, 2})), {{2}, {1, -3}, {10, 1}, {100, 2}},
                  {{112, 0}});
  const Image op = {1, 1, 2, axis(1), axis(2), true};
  check_reference(with({true}, image(Family::conv_forward, op)), {{1, 2}, {1, 10}, {100, 200}},
                  {{101, 102, 210, 220}});
}

TEST_CASE("the reference reads volumes with their depth first") {
  const Image op = deep(axis(2, 2), {1, 1, 1, axis(1), axis(2)});
  check_reference(image(Family::conv_forward, op), {{1, 2, 3, 4}, {1, 10}}, {{31, 42}});
  check_reference(image(Family::pool_forward, op), {{1, 5, 3, 4}}, {{3, 5}});
}

TEST_CASE("the reference resamples as tf.image.resize and tf.pad do") {
  using enum Resample::Method;
  const auto along = [](Resample::Method method, Resample::Side side, bool is_gradient = false) {
    return resample({method, 1, {{{}, {}, side}}, 1, is_gradient});
  };
  check_reference(along(linear, {2, 4}), {{0, 4}}, {{0, 1, 3, 4}});
  check_reference(along(linear, {2, 4}, true), {{4, 8, 0, 0}}, {{10, 2}});
  check_reference(along(nearest, {5, 2}), {{1, 2, 3, 4, 5}}, {{2, 4}});
  check_reference(along(cubic, {4, 1}), {{16, 0, 32, 0}}, {{17}});
  check_reference(along(reflect, {3, 6, 2}), {{1, 2, 3}}, {{3, 2, 1, 2, 3, 2}});
  check_reference(along(symmetric, {3, 6, 2}), {{1, 2, 3}}, {{2, 1, 1, 2, 3, 3}});
}

TEST_CASE("the reference attends, normalizes rows and unpacks weights") {
  check_reference(attention({1, 1, 1, 2, 4, 1, true}),
                  {{2, 0, 0, 0}, {0, 0, 0, 0, 1, 0, 0, 0}, {4, 8}, {1, std::log(3)}}, {{7}});
  const double swing = 2 / std::sqrt(4 + kBatchNormEpsilon);
  check_reference(layer_norm({1, 2, true, true, true, false, true}),
                  {{1, 2}, {1, 3}, {10, 10}, {0, 3}}, {{10 - swing, 10 + 3 * swing}, {1, 5}});
  check_reference(quantized_matmul({1, 1, 2, 1}, {4, 16}),
                  {{1, 10}, {0xB7, 0, 0, 0, 0, 0, 0, 0}, {2}}, {{58}});
}

TEST_CASE("the reference divides integers both ways") {
  const auto check_pair = [](Formula formula, double result) {
    check_reference(in(Element::int64, elementwise(formula, {}, {})), {{-7}, {2}}, {{result}});
  };
  check_pair(Formula::div, -3);
  check_pair(Formula::mod, -1);
  check_pair(Formula::floor_div, -4);
  check_pair(Formula::floor_mod, 1);
}

TEST_CASE("the reference runs a fusion") {
  using enum Instruction::Opcode;
  check_reference(fusion({.rows = 2, .columns = 2},
                         {{.elements = 4},
                          {.elements = 2, .repeat = 2},
                          {.opcode = compute, .formula = Formula::sub, .operands = {0, 1}},
                          {.opcode = store, .operands = {2}},
                          {.opcode = mean, .operands = {2}}}),
                  {{10, 20, 30, 40}, {1, 3}}, {{9, 19, 27, 37}, {18, 28}});
}

TEST_CASE("the reference keeps a convolution's groups apart") {
  Image op = {1, 2, 4, axis(1), axis(1)};
  op.groups = 2;
  const Numbers x = {1, 10}, filter = {1, 2, 3, 4};
  check_reference(image(Family::conv_forward, op), {x, filter}, {{1, 2, 30, 40}});
  check_reference(image(Family::conv_backward_data, op), {filter, {1, 10, 1, 10}}, {{21, 43}});
  check_reference(image(Family::conv_backward_filter, op), {x, filter}, {{1, 2, 30, 40}});
}

TEST_CASE("the reference reduces") {
  using Kind = Reduce::Kind;
  const Numbers x = {1, 2, 3, 4, 5, 6, 7, 8};
  check_reference(reduce({Kind::sum, 1, 2, 2, 2}), {x}, {{14, 22}});
  check_reference(reduce({Kind::mean, 2, 2, 2}), {x}, {{2, 3, 6, 7}});
  check_reference(reduce({Kind::sum, 2, 2, 1, 1, 2}), {x}, {{14, 22}});
  check_reference(reduce({Kind::maximum, 1, 1, 2, 4}), {x}, {{4, 8}});
  check_reference(reduce({Kind::l2_loss, 1, 1, 1, 8}), {x}, {{102}});
  check_reference(segment_sum({8, 1, 3, 3, true, SegmentSum::Divisor::count}),
                  {x, {0, 0, 2}, {7, 1, 4}}, {{5, 0, 5}});
  check_reference(update({Optimizer::subtract, false, 1, 3, 3}), {{1, 2, 4}, {9, 9, 9}, {2, 0, 2}},
                  {{7, 9, 4}});
}

TEST_CASE("the reference gives a cross-entropy's gradient and loss") {
  using Kind = Softmax::Kind;
  const Numbers logits = {5, 5 + std::log(3)};
  check_reference(softmax({Kind::plain, 1, 2}), {logits}, {{0.25, 0.75}});
  check_reference(softmax({Kind::sparse_cross_entropy, 1, 2}), {logits, {0}},
                  {{-0.75, 0.75}, {std::log(4)}});
  check_reference(softmax({Kind::cross_entropy, 1, 2}), {logits, {0.5, 0.5}},
                  {{-0.25, 0.25}, {std::log(16.0 / 3) / 2}});
}

TEST_CASE("the reference rearranges") {
  const Numbers x = {1, 2, 3, 4, 5, 6};
  check_reference(rearrange({2, 3}, {{3, 1}, {2, 0}}), {x}, {{1, 4, 2, 5, 3, 6}});
  check_reference(rearrange({6}, {{2, 0}, {4, 0, 2}}, {-1}), {x}, {{0, 2, 4, 6, 1, 3, 5, 0}});
  check_reference(rearrange({5}, {{2, 0, -3}}, {4}, true), {{7, 8}}, {{0, 8, 0, 0, 7}});
  check_reference(pieces(Family::split, 2, {1, 2}), {x}, {{1, 4}, {2, 3, 5, 6}});
}

TEST_CASE("the reference's Philox gives the answers that its authors published with Random123") {
  using Words = std::array<uint32_t, 4>;
  CHECK(philox_reference({}, {}) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox_reference({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}) ==
        Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
}

TEST_CASE("a sample of a large result holds every corner") {
  const std::vector<Point> points = sample_points({1000, 1, 2000}, int64_t{1} << 40);
  CHECK(points.size() < 100);
  for (const Point& corner : {Point{}, Point{999}, Point{0, 0, 1999}, Point{999, 0, 1999}}) {
    CHECK(std::count(points.begin(), points.end(), corner) == 1);
  }
}

TEST_CASE("inputs follow their seed, stay in their range and do not tie") {
  const auto draw = [](uint64_t seed) {
    Tensor tensor("x", Role::input, Element::float32, {20000});
    tensor.materialise(seed);
    const auto* data = static_cast<const float*>(tensor.data());
    return std::vector<float>(data, data + tensor.elements());
  };
  const std::vector<float> values = draw(1);
  CHECK(values == draw(1));
  CHECK(values != draw(2));
  const std::set<float> distinct(values.begin(), values.end());
  CHECK(distinct.size() == values.size());
  CHECK(*distinct.begin() == doctest::Approx(-1).epsilon(0.001));
  CHECK(*distinct.rbegin() == doctest::Approx(1).epsilon(0.001));
}

}  // namespace
}  // namespace graphplace::replay::test
