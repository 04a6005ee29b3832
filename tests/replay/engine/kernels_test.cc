// Every kernel of every back end, checked against the reference.

#include "replay/engine/kernels.h"

#include <doctest/doctest.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "graphplace/error.h"
#include "replay/common/conventions.h"
#include "replay/engine/back_ends.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay::test {
namespace {

TEST_SUITE_BEGIN("kernels");

TEST_CASE("replay verifies pooling and its gradient") {
  for (Image op : {Image{2, 16, 16, axis(8, 2, 2), axis(9, 2, 2)},
                   Image{2, 19, 19, axis(12, 3, 2, 0, 1), axis(11, 3, 2, 1, 1)},
                   Image{1, 3, 3, axis(6, 4, 1, 1, 2), axis(10, 2, 3)},
                   Image{1, 1, 1, axis(7, 1, 3), axis(30, 5, 1, 2, 2)},
                   Image{1, 72, 72, axis(29, 3, 2, 1, 1), axis(40, 3, 2, 0, 1)},
                   Image{3, 40, 40, axis(7, 7), axis(7, 7)},
                   deep(axis(6, 2, 2), {2, 9, 9, axis(8, 2, 2), axis(6, 2, 2)}),
                   deep(axis(7, 3, 2, 1, 1), {1, 3, 3, axis(5, 3, 1, 1, 1), axis(9, 2, 3)}),
                   Image{1, 2, 2, axis(4, 1 << 30, 1, (1 << 29) - 1, 1 << 29),
                         axis(4, 1 << 30, 1, (1 << 29) - 1, 1 << 29)}}) {
    for (const bool average : {false, true}) {
      CAPTURE(average);
      op.average = average;
      check_both_layouts({Family::pool_forward, Family::pool_backward}, op);
    }
  }
}

TEST_CASE("replay verifies batch norm and its gradient") {
  for (Image op : {Image{4, 16, 16, axis(6), axis(5)}, Image{3, 21, 21, axis(7), axis(9)},
                   Image{9, 2100, 2100, axis(1), axis(1)}, Image{4, 3, 3, axis(100), axis(100)}}) {
    for (const bool training : {false, true}) {
      CAPTURE(training);
      op.training = training;
      check_both_layouts({Family::batch_norm_forward, Family::batch_norm_backward}, op);
    }
  }
}

TEST_CASE("replay verifies softmax and the cross-entropies") {
  using Kind = Softmax::Kind;
  for (const Kind kind :
       {Kind::plain, Kind::log, Kind::cross_entropy, Kind::sparse_cross_entropy}) {
    CAPTURE(static_cast<int>(kind));
    for (const auto& [rows, columns] : {std::pair(1, 1), {600, 10}, {7, 256}, {5, 8003}}) {
      check(softmax({kind, rows, columns}));
      if (!has_labels(kind)) check(softmax({kind, rows, columns, divide_up(rows, 3)}));
    }
  }
}

TEST_CASE("replay verifies reductions") {
  using Kind = Reduce::Kind;
  for (const Kind kind : {Kind::sum, Kind::mean, Kind::maximum, Kind::minimum, Kind::l2_loss}) {
    CAPTURE(static_cast<int>(kind));
    for (const Reduce& op :
         {Reduce{kind}, Reduce{kind, 1, 1, 1, 200003}, Reduce{kind, 1, 1, 301, 27},
          Reduce{kind, 1, 20011, 3}, Reduce{kind, 1, 9, 4500}, Reduce{kind, 5, 70, 64},
          Reduce{kind, 1, 30, 7, 499}, Reduce{kind, 2, 3, 5, 4100}, Reduce{kind, 5, 60, 7, 1, 9},
          Reduce{kind, 2, 3, 4, 50, 6}}) {
      check(reduce(op));
      if (kind == Kind::mean || kind == Kind::l2_loss || op.columns > 1000) continue;
      check_as_it_is(in(op.inner > 1 ? Element::int32 : Element::int64, reduce(op)));
      if (kind != Kind::sum) check_as_it_is(in(Element::boolean, reduce(op)));
    }
  }
}

TEST_CASE("replay verifies every formula") {
  for (int formula = 0; formula <= static_cast<int>(kLastFormula); ++formula) {
    CAPTURE(formula);
    const auto which = static_cast<Formula>(formula);
    for (const Task& task :
         {elementwise(which, {3, 2099}, {3, 2099}, {3, 2099}), elementwise(which, {})}) {
      if (takes_reals(which)) check(task);
      if (takes_integers(which)) check_as_it_is(in(Element::int32, task));
      if (takes_integers(which)) check_as_it_is(in(Element::int64, task));
      if (compares(which) || which == Formula::select) check_as_it_is(in(Element::boolean, task));
    }
  }
}

TEST_CASE("replay verifies broadcasting") {
  const auto check_both_ways = [](List a, List b) {
    check(elementwise(Formula::sub, a, b));
    check(elementwise(Formula::select, b, a, b));
    check_as_it_is(in(Element::int32, elementwise(Formula::sub, a, b)));
  };
  check_both_ways({20001}, {1});
  check_both_ways({131, 1}, {1, 157});
  check_both_ways({5001, 1, 3}, {1, 1, 3});
  check_both_ways({600, 1000}, {1, 1000});
  check_both_ways({3, 11, 13, 64}, {1, 1, 1, 64});
  check_both_ways({3, 67, 11, 12}, {1, 67, 1, 1});
  check_both_ways({3, 1, 5, 1, 2, 1, 7, 1}, {1, 4, 1, 3, 1, 5, 1, 2});
}

TEST_CASE("replay verifies every cast") {
  constexpr int kElements = static_cast<int>(Element::boolean) + 1;
  for (int pair = 0; pair < kElements * kElements; ++pair) {
    check_as_it_is(in(static_cast<Element>(pair / kElements),
                      cast({static_cast<Element>(pair % kElements), 9001})));
  }
}

TEST_CASE("replay verifies add-n and random numbers") {
  for (const int64_t inputs : {1, 2, 3, 4, 5, 6, 7, 8, 300}) check(add_n({inputs, 1003}));
  check(add_n({5, 270001}));
  using Kind = Random::Kind;
  for (const int64_t elements : {1, 6, 20003}) {
    for (const Kind kind : {Kind::uniform, Kind::normal, Kind::truncated_normal})
      check(random({elements, kind}));
    for (const Element element : {Element::int32, Element::int64})
      check_as_it_is(in(element, random({elements, Kind::integer})));
  }
}

TEST_CASE("replay verifies every optimizer, dense and sparse") {
  for (int number = 0; number <= static_cast<int>(kLastOptimizer); ++number) {
    for (const bool nesterov : {false, true}) {
      INFO("optimizer ", number, ", nesterov ", nesterov);
      const auto optimizer = static_cast<Optimizer>(number);
      check(update({optimizer, nesterov, nesterov ? 5 : 20011}));
      check(update({optimizer, nesterov, nesterov ? 16 : 259, 100, 60}));
    }
  }
}

TEST_CASE("replay verifies scatters and segment sums") {
  check(update({Optimizer::add, false, 33, 7, 900}));
  check(update({Optimizer::subtract, false, 1, 5000, 20000}));
  check(update({Optimizer::add, false, 40, 700, 500, true}));
  for (const Optimizer optimizer : {Optimizer::assign, Optimizer::add, Optimizer::maximum})
    check(update({optimizer, false, 40, 700, 500, false, true}));
  using Divisor = SegmentSum::Divisor;
  for (const Divisor divisor : {Divisor::one, Divisor::count, Divisor::root_of_count}) {
    check(segment_sum({900, 33, 900, 50, false, divisor}));
    check(segment_sum({2, 4, 100000, 1, true, divisor}));
    check(segment_sum({70, 16, 1000, 1500, true, divisor}));
  }
}

TEST_CASE("replay verifies transposes") {
  for (const auto& [rows, columns] :
       {std::pair(3, 5000), {5000, 3}, {64, 128}, {67, 131}, {9, 2}, {528, 528}}) {
    check_each_size(rearrange({rows, columns}, {{columns, 1}, {rows, 0}}));
  }
  check_each_size(rearrange({3, 10, 9, 70}, {{3, 0}, {70, 3}, {10, 1}, {9, 2}}));
  check_each_size(rearrange({3, 10, 9, 70}, {{70, 3}, {9, 2}, {3, 0}, {10, 1}}));
  check_each_size(rearrange({4, 130, 8, 65}, {{4, 0}, {8, 2}, {130, 1}, {65, 3}}));
}

TEST_CASE("replay verifies slices, pads, tiles and their gradients") {
  check_each_size(rearrange({}, {}));
  check_each_size(rearrange({1}, {{300001, 0, 0}}));
  check_each_size(rearrange({70, 1}, {{3, 0, 0}, {70, 0}, {501, 1, 0}}));
  check_each_size(rearrange({9, 3}, {{9, 0}, {2000, 1, 0}, {3, 1}}));
  for (const bool scatters : {false, true}) {
    CAPTURE(scatters);
    check_each_size(rearrange({600, 700}, {{590, 0}, {501, 1}}, {3, 77}, scatters));
    check_each_size(rearrange({60, 70}, {{20, 0, -3}, {30, 1, 2}}, {59, 5}, scatters));
    check_each_size(rearrange({60, 70}, {{60, 0}, {70, 1, -1}}, {0, 69}, scatters));
    check_each_size(
        rearrange({2, 30, 31, 3}, {{2, 0}, {35, 1}, {34, 2}, {3, 3}}, {0, -2, -1}, scatters));
    check_each_size(rearrange({40, 9}, {{40, 0}, {9, 1, -2}}, {0, 11}, scatters));
    for (const int64_t channels : {1, 16}) {
      check_each_size(rearrange({3, 9, 8, channels},
                                {{2, 1}, {3, 2}, {3, 0}, {6, 1, 2}, {4, 2, 3}, {channels, 3}},
                                {0, -1, -2}, scatters));
    }
  }
}

TEST_CASE("replay verifies resizing, mirror padding and their gradients") {
  using enum Resample::Method;
  for (const bool is_gradient : {false, true}) {
    for (const Resample::Method method : {nearest, linear, cubic}) {
      check(resample({method, 2, {{{}, {9, 18}, {7, 14}}}, 35, is_gradient}));
      check(resample({method, 5, {{{}, {40, 13}, {31, 100}}}, 1, is_gradient}));
      check(resample({method, 1, {{{3, 5}, {1, 4}, {6, 1}}}, 3, is_gradient}));
      check(resample({method, 1, {{{}, {20, 8}, {9, 21}}}, 3, is_gradient, true}));
    }
    for (const Resample::Method method : {reflect, symmetric}) {
      check(resample({method, 2, {{{}, {9, 14, 2}, {7, 19, 6}}}, 19, is_gradient}));
      check(resample({method, 3, {{{4, 6, 1}, {2, 2}, {300, 303, 3}}}, 1, is_gradient}));
    }
  }
}

TEST_CASE("replay verifies concat and split") {
  std::vector<int64_t> thousand(1000);
  for (size_t i = 0; i < thousand.size(); ++i)
    thousand[i] = 1 + static_cast<int64_t>(mix(1, i) % 9);
  for (const Family family : {Family::concat, Family::split}) {
    check_each_size(pieces(family, 1, {1}));
    check_each_size(pieces(family, 1, {200000, 3, 90001}));
    check_each_size(pieces(family, 700, {256, 64, 100}));
    check_as_it_is(pieces(family, 60, thousand));
  }
}

TEST_CASE("replay verifies gather") {
  for (const Gather& op : {Gather{1, 1, 1, 1}, Gather{1, 1000, 128, 2057}, Gather{3, 50, 7, 1001},
                           Gather{5, 300, 1, 4099}}) {
    check_each_size(gather(op));
  }
}

TEST_CASE("replay verifies top-k") {
  for (const TopK& op : {TopK{1, 1, 1}, TopK{3, 31, 1}, TopK{5, 50000, 10}, TopK{5, 77, 77},
                         TopK{4, 1000, 500}, TopK{300, 100, 5}}) {
    check(top_k(op));
  }
}

TEST_CASE("without a GPU, cuda is refused and automatic falls back for the same reason") {
  const Backends automatic = open_backends(Backend::automatic);
  CHECK(automatic.cpu->hardware().find("oneDNN") != std::string::npos);
  CHECK(open_backends(Backend::cpu).fallback_reason.empty());
  CHECK(automatic.fallback_reason.empty() == (automatic.gpu != nullptr));
  if (automatic.gpu) return;
  INFO(automatic.fallback_reason);
  CHECK(std::getenv("GRAPHPLACE_REQUIRE_GPU") == nullptr);
  const std::string message = "--backend cuda: " + automatic.fallback_reason;
  CHECK_THROWS_WITH_AS(open_backends(Backend::cuda), message.c_str(), Error);
}

TEST_SUITE_END();

}  // namespace
}  // namespace graphplace::replay::test
