// Every kernel of every back end, checked against the reference.

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "replay/common/formulas.h"
#include "replay/engine/kernels.h"
#include "replay/engine/measure.h"

namespace graphplace::replay::test {
namespace {

// The CPU, and CUDA where there is a GPU.
std::vector<Backend>& backends() {
  static std::vector<Backend> all = [] {
    std::vector<Backend> opened;
    opened.push_back(Backend::open(BackendChoice::automatic));
    if (opened[0].name() != "cpu") opened.push_back(Backend::open(BackendChoice::cpu));
    return opened;
  }();
  return all;
}

void check_on(Backend& backend, const Kernel& kernel) {
  const Measurement result = measure(backend, kernel, kOneSample);
  INFO(backend.name(), ", family ", static_cast<int>(kernel.family), ": ", result.detail);
  CHECK(result.outcome == Outcome::verified);
}

void check(const Kernel& kernel) {
  for (Backend& backend : backends()) check_on(backend, kernel);
}

void check_both_layouts(std::initializer_list<Family> families, Image op) {
  for (const bool channels_first : {false, true}) {
    CAPTURE(channels_first);
    op.channels_first = channels_first;
    for (const Family family : families) check(image(family, op));
  }
}

TEST_CASE("replay verifies matmul with each transposition") {
  for (Matmul op :
       {Matmul{1, 1, 1, 1}, Matmul{1, 37, 19, 53}, Matmul{3, 5, 70, 9}, Matmul{1, 1, 33, 7},
        Matmul{2, 7, 33, 1}, Matmul{1, 9, 1, 7}, Matmul{1, 3, 20000, 2}, Matmul{1, 200, 64, 301}}) {
    for (int transposed = 0; transposed < 4; ++transposed) {
      INFO(op.m, " x ", op.k, " x ", op.n, ", transposed ", transposed);
      op.transpose_a = transposed % 2 == 1;
      op.transpose_b = transposed / 2 == 1;
      check(matmul(op));
    }
  }
}

TEST_CASE("replay verifies convolution and both its gradients") {
  const auto check_conv = [](const char* name, const Image& op) {
    INFO(std::string(name));
    check_both_layouts(
        {Family::conv_forward, Family::conv_backward_data, Family::conv_backward_filter}, op);
  };
  check_conv("same", {2, 16, 32, axis(9, 3, 1, 1, 1), axis(7, 3, 1, 1, 1)});
  check_conv("first layer", {2, 3, 16, axis(22, 7, 2, 2, 3), axis(21, 7, 2, 3, 3)});
  check_conv("asymmetric", {3, 5, 7, axis(8, 3, 2, 0, 1), axis(9, 4, 1, 2, 1)});
  check_conv("strided 1x1", {2, 16, 24, axis(8, 1, 2), axis(7, 1, 2)});
  check_conv("dilated", {2, 8, 9, axis(11, 3, 1, 2, 2, 2), axis(13, 2, 1, 1, 2, 3)});
  check_conv("dilated and strided", {1, 4, 3, axis(14, 3, 2, 0, 0, 2), axis(12, 2, 3, 1, 0, 2)});
  check_conv("one row", {2, 17, 1, axis(1), axis(40, 5)});
  check_conv("window fills the image", {2, 1, 10, axis(5, 5), axis(4, 4)});
  check_conv("more padding than window", {1, 8, 8, axis(4, 1, 1, 2, 1), axis(4, 2, 1, 3, 3)});
}

TEST_CASE("replay verifies pooling and its gradient") {
  for (Image op : {Image{2, 16, 16, axis(8, 2, 2), axis(9, 2, 2)},
                   Image{2, 19, 19, axis(12, 3, 2, 0, 1), axis(11, 3, 2, 1, 1)},
                   Image{1, 3, 3, axis(6, 4, 1, 1, 2), axis(10, 2, 3)},
                   Image{3, 40, 40, axis(7, 7), axis(7, 7)}}) {
    for (const bool average : {false, true}) {
      INFO(op.in_channels, " channels, average ", average);
      op.average = average;
      check_both_layouts({Family::pool_forward, Family::pool_backward}, op);
    }
  }
}

TEST_CASE("replay verifies dilated pooling on the CPU") {
  for (const bool average : {false, true}) {
    const Image op = {2, 9, 9, axis(9, 3, 1, 2, 2, 2), axis(10, 2, 2, 0, 0, 3), false, average};
    check_on(backends().back(), image(Family::pool_forward, op));
    check_on(backends().back(), image(Family::pool_backward, op));
  }
}

TEST_CASE("replay verifies batch norm and its gradient") {
  for (Image op : {Image{4, 16, 16, axis(6), axis(5)}, Image{3, 21, 21, axis(7), axis(9)},
                   Image{9, 5, 5, axis(1), axis(1)}, Image{4, 3, 3, axis(100), axis(100)}}) {
    for (const bool training : {false, true}) {
      INFO(op.in_channels, " channels, training ", training);
      op.training = training;
      check_both_layouts({Family::batch_norm_forward, Family::batch_norm_backward}, op);
    }
  }
}

TEST_CASE("replay verifies gather") {
  for (const Gather& op : {Gather{1, 1, 1, 1}, Gather{1, 1000, 128, 257}, Gather{3, 50, 7, 1001},
                           Gather{5, 300, 1, 4099}}) {
    CAPTURE(op.indices);
    check(gather(op));
  }
}

TEST_CASE("replay verifies top-k") {
  for (const TopK& op : {TopK{1, 1, 1}, TopK{3, 31, 1}, TopK{9, 50000, 10}, TopK{5, 77, 77},
                         TopK{4, 1000, 500}, TopK{700, 100, 5}}) {
    INFO(op.k, " of ", op.columns);
    check(top_k(op));
  }
}

TEST_CASE("replay verifies add-n") {
  for (const int64_t inputs : {1, 2, 3, 4, 5, 6, 7, 8, 300}) {
    CAPTURE(inputs);
    check(add_n({inputs, 1003}));
  }
  check(add_n({5, 70001}));
}

TEST_CASE("replay verifies every formula") {
  for (int formula = 0; formula <= static_cast<int>(kLastFormula); ++formula) {
    CAPTURE(formula);
    check(elementwise(static_cast<Formula>(formula), {7, 4099}, {7, 4099}));
    check(elementwise(static_cast<Formula>(formula), {}, {}));
  }
}

TEST_CASE("replay verifies broadcasting") {
  const auto check_both_ways = [](std::initializer_list<int64_t> a,
                                  std::initializer_list<int64_t> b) {
    INFO("rank ", a.size());
    check(elementwise(Formula::sub, a, b));
    check(elementwise(Formula::sub, b, a));
  };
  check_both_ways({20001}, {1});
  check_both_ways({131, 1}, {1, 157});
  check_both_ways({5001, 1, 3}, {1, 1, 3});
  check_both_ways({3, 11, 13, 67}, {1, 1, 1, 67});
  check_both_ways({3, 67, 11, 13}, {1, 67, 1, 1});
  check_both_ways({3, 1, 5, 1, 2, 1, 7, 1}, {1, 4, 1, 3, 1, 5, 1, 2});
}

TEST_CASE("replay verifies every optimizer") {
  for (const Optimizer optimizer : {Optimizer::sgd, Optimizer::momentum, Optimizer::adam,
                                    Optimizer::adagrad, Optimizer::rms_prop}) {
    for (const bool nesterov : {false, true}) {
      INFO("optimizer ", static_cast<int>(optimizer), ", nesterov ", nesterov);
      check(update({optimizer, nesterov, 5}));
      check(update({optimizer, nesterov, 20011}));
    }
  }
}

TEST_CASE("without a GPU, cuda is refused and automatic falls back for the same reason") {
  const Backend& automatic = backends().front();
  CHECK(backends().back().hardware().find("oneDNN") != std::string::npos);
  CHECK(Backend::open(BackendChoice::cpu).fallback_reason().empty());
  if (automatic.name() == "cuda") {
    CHECK(automatic.fallback_reason().empty());
    return;
  }
  REQUIRE_FALSE(automatic.fallback_reason().empty());
  const std::string message = "--backend cuda: " + automatic.fallback_reason();
  CHECK_THROWS_WITH_AS(Backend::open(BackendChoice::cuda), message.c_str(), Error);
}

}  // namespace
}  // namespace graphplace::replay::test
