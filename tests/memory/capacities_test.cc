#include "analysis/memory/capacities.h"

#include "support/graphs.h"

namespace graphplace::test {
namespace {

constexpr int64_t kMiB = 1 << 20, kGiB = 1 << 30;

Cluster cluster_of(const std::string& jobs) {
  return Cluster::parse(R"({"jobs": )" + jobs + "}", "cluster.json", std::nullopt);
}

TEST_CASE("the most specific budget counts") {
  const Cluster cluster = cluster_of(R"({"ps": {"memory": 5}, "worker": {"gpus": 2}})");
  const Capacities capacities(cluster, {budgets({"GPU:1=1KiB", "gpu=2 kb"})});
  CHECK(capacities.capacity(0) == 5);
  CHECK_FALSE(capacities.capacity(1));
  CHECK(capacities.capacity(2) == 2000);
  CHECK(capacities.capacity(3) == 1024);
  CHECK(Capacities(cluster, {budgets({"ps=7,GPU=16G"})}).capacity(3) == 16'000'000'000);
  const auto refusal_of = [&](const std::string& spec) {
    return refusal([&] { Capacities(cluster, {budgets({spec})}); });
  };
  CHECK_HAS(refusal_of("GPU=lots"), "'lots' is not a size");
  CHECK_HAS(refusal_of("GPU=-1GiB"), "is negative");
  CHECK_HAS(refusal_of("GPU=99999999999GiB"), "overflows 64 bits");
  CHECK_HAS(refusal_of("GPU=1,5GiB"), "'1,5GiB' is not a size");
  CHECK_HAS(refusal_of("GPU:7=1GiB"), "has no such device");
  CHECK_HAS(refusal_of("card=1GiB"), "'card' is not a device type");
}

TEST_CASE("no budget makes a GPU larger by accident") {
  const Cluster cluster = cluster_of(R"({"worker": {"gpus": 1, "gpu_memory": "16GiB"}})");
  const auto gpu = [&](const CapacityOptions& flags) {
    return Capacities(cluster, flags).capacity(1);
  };
  CHECK(gpu({budgets({"64GiB"})}) == 16 * kGiB);
  CHECK(gpu({budgets({"worker=64GiB"})}) == 16 * kGiB);
  CHECK(gpu({budgets({"worker=8GiB", "GPU=12GiB"})}) == 8 * kGiB);
  CHECK(gpu({budgets({"8GiB", "worker=64GiB"})}) == 8 * kGiB);
  CHECK(gpu({budgets({"GPU=64GiB"})}) == 64 * kGiB);
  CHECK(gpu({.budgets = budgets({"GPU=64GiB"}), .card = CardMemory{24 * kGiB}}) == 24 * kGiB);
}

TEST_CASE("a card's measured size holds only for the whole card") {
  const CardMemory t4{15'360 * kMiB, 13'627 * kMiB, 7.5};
  const Cluster cluster = cluster_of(R"({"worker": {"gpus": 1}})");
  CHECK(Capacities(cluster, {.card = t4}).usable(1) == 13'627 * kMiB);
  CHECK(Capacities(cluster, {.reserve = kGiB, .card = t4}).usable(1) == 14 * kGiB);
  CHECK(Capacities(cluster, {.budgets = budgets({"GPU=12GiB"}), .card = t4}).reserve(1) ==
        1562 * kMiB);
  CHECK(Capacities(cluster, {budgets({"GPU=1MiB"})}).usable(1) == 0);
  CHECK(Capacities(cluster, {budgets({"1GiB"})}).usable(0) == kGiB);
}

TEST_CASE("neither a budget nor a nominal size gives more than the card is known to") {
  const CardMemory shared{15'360 * kMiB, 10 * kGiB, 7.5};
  for (const char* size : {"14GiB", "15GiB", "16GiB"}) {
    const Cluster cluster =
        cluster_of(R"({"worker": {"gpus": 1, "gpu_memory": ")" + std::string(size) + "\"}}");
    CHECK(Capacities(cluster, {.gpus = {{"worker", shared}}}).usable(1) == 10 * kGiB);
  }
}

}  // namespace
}  // namespace graphplace::test
