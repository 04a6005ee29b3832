// The parts of the back ends that run without one: float math, indexing and cuDNN's layouts.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "replay/common/broadcast.h"
#include "replay/common/float_math.h"
#include "replay/common/rank_key.h"
#include "replay/common/walk.h"
#include "replay/cuda/staging.h"
#include "replay/engine/kernels.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay::test {
namespace {

// The largest relative error for arguments from `first` to `last`, which have the same sign.
double worst_error(float (*ours)(float), double (*exact)(double), float first, float last) {
  constexpr int kSteps = 20000;
  double worst = 0;
  for (int step = 0; step <= kSteps; ++step) {
    const auto x = static_cast<float>(first * std::pow(1.0 * last / first, 1.0 * step / kSteps));
    if (exact(x) != 0) worst = std::max(worst, std::abs(ours(x) / exact(x) - 1));
  }
  return worst;
}

TEST_CASE("our transcendental functions are accurate far beyond the replayed inputs") {
  constexpr double kBound = 3e-7;
  for (const float sign : {-1.0F, 1.0F}) {
    CHECK(worst_error(math::exp, std::exp, sign * 1e-6F, sign * 87) < kBound);
    CHECK(worst_error(math::tanh, std::tanh, sign * 1e-20F, sign * 1e4F) < kBound);
    CHECK(worst_error(math::log1p, std::log1p, sign * 1e-20F, sign * 0.99F) < kBound);
  }
  CHECK(worst_error(math::erf, std::erf, 1e-20F, 100) < 1e-6);
  CHECK(math::pow(-2, 3) == doctest::Approx(-8));
  CHECK(worst_error(math::log, std::log, 1e-37F, 1e38F) < kBound);
  CHECK(worst_error(math::log, std::log, 0.5F, 2) < kBound);
}

TEST_CASE("every 16-bit number converts both ways, and a tie rounds to the even one") {
  for (const Element element : {Element::float16, Element::bfloat16}) {
    Tensor all("x", Role::output, element, {1 << 16});
    all.materialise(0);
    std::iota(static_cast<uint16_t*>(all.data()), static_cast<uint16_t*>(all.data()) + (1 << 16),
              0);
    int wrong = 0;
    Array{all.data(), element}.visit_floating([&](const auto* numbers) {
      using Narrow = std::remove_cvref_t<decltype(*numbers)>;
      const auto narrowed = [](double x) { return convert<float>(Narrow(static_cast<float>(x))); };
      for (int i = 0; i < 1 << 16; ++i) {
        const double exact = all[i];
        if (std::isnan(exact)) {
          wrong += !std::isnan(convert<float>(numbers[i])) || !std::isnan(narrowed(exact));
          continue;
        }
        wrong += convert<float>(numbers[i]) != exact || narrowed(exact) != exact;
        if (std::isfinite(all[i + 1]))
          wrong += narrowed((exact + all[i + 1]) / 2) != all[i + i % 2];
      }
    });
    CHECK(wrong == 0);
  }
  CHECK(std::isinf(static_cast<float>(Float16(65520))));
}

TEST_CASE("a broadcast merges axes and locates its operand") {
  const Dims result = dims({2, 3, 4, 5});
  CHECK(Broadcast(result, result).is_dense());
  const Broadcast bias(dims({1, 3, 1, 1}), result);
  CHECK(bias.rank == 3);
  CHECK(bias.locate(119) == 2);
  CHECK(Broadcast(dims({2, 1, 4, 5}), result).locate(119) == 39);
}

TEST_CASE("a walk merges axes, and rows of padded pixels") {
  const Walk whole(rearrange({2, 3, 4}, {{2, 0}, {3, 1}, {4, 2}}).kernel.rearrange);
  CHECK(whole.rank == 1);
  const Walk padded(rearrange({2, 3, 4}, {{2, 0}, {5, 1}, {4, 2}}, {0, -1}).kernel.rearrange);
  CHECK(padded.axes[0].size == 20);
  CHECK(padded.locate(23) == -1);
  CHECK(padded.locate(24) == 12);
  CHECK(reaches_everything(rearrange({5}, {{2, 0}, {3, 0, 2}}, {-1}).kernel.rearrange));
  CHECK_FALSE(reaches_everything(rearrange({5}, {{3, 0, 2}}).kernel.rearrange));
}

TEST_CASE("rank keys order by value, then by earlier column") {
  const std::vector<RankKey> rising = {rank_key(-2, 0),   rank_key(-1, 9),   rank_key(0, 3),
                                       rank_key(0.5F, 7), rank_key(0.5F, 6), rank_key(3, 8)};
  CHECK(std::is_sorted(rising.begin(), rising.end()));
  CHECK(column_of(rising[1]) == 9);
}

// The device's copy of a host buffer that holds 1, 2, 3...
std::vector<int64_t> staged(const cuda::Staging& staging) {
  std::vector<int64_t> device(cuda::count_of(staging.device_sizes));
  staging.for_each([&](int64_t from, int64_t to) { device.at(to) = from + 1; });
  return device;
}

TEST_CASE("uneven padding is written out for cuDNN") {
  Image op = {1, 2, 1, axis(1, 2, 1, 1, 0), axis(2, 3, 1, 1, 2)};
  CHECK(cuda::even_padding(op.height) == 0);
  CHECK(cuda::even_padding(op.width) == 1);
  CHECK(staged(cuda::padded_input(op)) == std::vector<int64_t>{0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 0, 0});
  op.channels_first = true;
  CHECK(staged(cuda::padded_input(op)) == std::vector<int64_t>{0, 0, 0, 1, 2, 0, 0, 0, 0, 3, 4, 0});
}

TEST_CASE("filters are transposed for cuDNN") {
  Image op = {1, 2, 2, axis(2, 2), axis(1)};
  CHECK(staged(cuda::transposed_filter(op)) == std::vector<int64_t>{1, 3, 5, 7, 2, 4, 6, 8});
  op.channels_first = true;
  CHECK(staged(cuda::transposed_filter(op)) == std::vector<int64_t>{1, 5, 3, 7, 2, 6, 4, 8});
}

}  // namespace
}  // namespace graphplace::replay::test
