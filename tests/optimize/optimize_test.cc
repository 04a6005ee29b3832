#include "analysis/optimize/optimize.h"
#include "analysis/cost/cards.h"

#include <fmt/core.h>

#include <random>

#include "analysis/optimize/exact_evaluator.h"
#include "analysis/optimize/fast_evaluator.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

using namespace optimize;

// Products that each read one or two earlier ones, and a variable of their own.
std::string random_products(std::mt19937& random, unsigned count) {
  std::string lines = "n0 Placeholder shape=[256,256] \n", ends;
  std::vector<unsigned> widths = {256};
  for (unsigned node = 1; node <= count; ++node) {
    const unsigned source = random() % node, other = random() % node;
    const std::string name = "n" + std::to_string(node), input = " n" + std::to_string(source);
    ends += " ^" + name;
    if (source != other && widths[source] == widths[other]) {
      lines.append(name).append(" Add").append(input).append(" n" + std::to_string(other) + "\n");
      widths.push_back(widths[source]);
      continue;
    }
    widths.push_back(256U << random() % 4);
    lines.append(name).append("/w VariableV2 shape=[" + std::to_string(widths[source]) + "," +
                              std::to_string(widths.back()) + "] \n");
    lines.append(name).append(" MatMul").append(input).append(" " + name + "/w \n");
  }
  return lines + "out NoOp" + ends;
}

struct Search {
  Search(const std::string& lines, int gpus)
      : graph(lines, {.cluster = R"({"jobs": {"localhost": {"gpu": "t4", "gpus": )" +
                                 std::to_string(gpus) + "}}}"}),
        steps{graph.step("out")},
        problem{graph.typed, plan,  nullptr, graph.cluster, false, graph.shaped,
                inputs,      steps, {},      {book}} {
    add_profiles(graph.cluster, book, problem.memory.capacity);
  }

  // Each GPU gets this share of what one would need.
  void limit(double share) {
    const auto peak =
        static_cast<double>(find_plan(problem, {SearchMethod::one_device}).found.peak.least);
    problem.memory.capacity = {{{"GPU", static_cast<int64_t>(share * peak)}}, 0};
  }

  // Over every way to deal the kernels to the GPUs, each with its variable, by the exact figures.
  std::optional<double> best_by_enumeration(int gpus) const {
    const PlacementConstraints constraints(problem);
    const SearchSpace space(problem, constraints);
    const Graph& nodes = graph.model.graph;
    std::optional<double> best;
    std::vector<DeviceId> devices(nodes.size(), 1);
    for (NodeId place = 0; place < nodes.size();) {
      for (NodeId node = 0; node < nodes.size(); ++node) {
        if (nodes.op(node) == "MatMul") devices[nodes.inputs(node)[1].node] = devices[node];
      }
      const Figures figures = evaluate_exactly(space, devices).figures;
      if (figures.fits()) best = std::min(best.value_or(figures.seconds), figures.seconds);
      for (place = 0; place < nodes.size(); ++place) {
        if (nodes.op(place) != "MatMul" && nodes.op(place) != "Add") continue;
        if ((devices[place] = devices[place] % gpus + 1) != 1) break;
      }
    }
    return best;
  }

  Analysis graph;
  Plan plan;
  ShapeOptions inputs;
  HardwareProfiles book;
  std::vector<Step> steps;
  Problem problem;
};

TEST_CASE("on graphs that can be enumerated, the result is within 2% of the best") {
  std::mt19937 random(7);
  // Under the sanitizers, enumerating the larger graphs takes minutes.
  constexpr int kRounds = GRAPHPLACE_SANITIZE ? 2 : 24;
  int compared = 0, searched = 0;
  for (int round = 0; round < kRounds; ++round) {
    const int gpus = round % 3 == 2 ? 3 : 2;
    Search search(random_products(random, gpus == 3 ? 7 : 4 + round % 9), gpus);
    if (round % 2 == 1) search.limit(0.7);
    const std::optional<double> best = search.best_by_enumeration(gpus);
    if (!best) continue;
    CAPTURE(round);
    const Optimum optimum = find_plan(search.problem, {});
    REQUIRE(optimum.found.fits());
    CHECK(optimum.found.seconds <= *best * 1.02);
    CHECK(optimum.lower_bound.value().seconds() <= optimum.found.seconds);
    ++compared;
    searched += optimum.is_exhaustive ? 0 : 1;
  }
  CHECK(compared >= kRounds * 5 / 6);
  CHECK(searched >= kRounds * 5 / 12);
}

TEST_CASE("the search's own count of memory is that of `memory`, on a graph without loops") {
  std::mt19937 random(3);
  for (int round = 0; round < 20; ++round) {
    Search search(random_products(random, 25), 3);
    const PlacementConstraints constraints(search.problem);
    const SearchSpace space(search.problem, constraints);
    Assignment assignment = space.all_on(1);
    for (const UnitId unit : space.movable)
      assignment[unit] = 1 + static_cast<DeviceId>(random() % 3);
    Footprint footprint(space, space.model.work().step(), 0);
    const std::vector<double> peaks = footprint.peaks(assignment);
    const Evaluation exact = evaluate_exactly(space, space.node_devices(assignment));
    for (const DeviceMemory& memory : exact.memory.steps[0].devices)
      CHECK(peaks[memory.device] == memory.total().least);
  }
}

TEST_CASE("the lower bound is the critical path of a chain, and the shared work of a fan") {
  const std::string source = "w VariableV2 shape=[4096,4096] \n";
  const double each = 5e-6 + 2.0 * 4096 * 4096 * 4096 / (8.1e12 * 0.7);
  const Search chain(source + "a MatMul w w \n b MatMul a w \n out MatMul b w", 2);
  CHECK(find_plan(chain.problem, {}).lower_bound.value().seconds() == doctest::Approx(3 * each));
  Search fan(
      source +
          "a MatMul w w \n b MatMul w w \n c MatMul w w \n d MatMul w w \n out NoOp ^a ^b ^c ^d",
      2);
  const LowerBound bound = find_plan(fan.problem, {}).lower_bound.value();
  CHECK(bound.critical_path == doctest::Approx(each));
  // The CPU could take a little of it.
  CHECK(bound.shared_work > 1.7 * each);
  CHECK(bound.shared_work < 2 * each);
}

TEST_CASE("the layer-wise split keeps each layer's variable and gradient with it") {
  std::string lines = "l0/out Placeholder shape=[512,512] \n", gradient = "l4/out";
  for (int layer = 1; layer <= 4; ++layer) {
    lines += fmt::format("l{0}/w VariableV2 shape=[512,512] \n l{0}/out MatMul l{1}/out l{0}/w \n",
                         layer, layer - 1);
  }
  for (int layer = 4; layer >= 1; --layer) {
    const std::string name = fmt::format("gradients/l{}/out_grad/MatMul", layer);
    lines += fmt::format("{} MatMul {} l{}/w \n", name, gradient, layer);
    gradient = name;
  }
  const Search search(lines + "out NoOp ^" + gradient, 2);
  const Optimum optimum = find_plan(search.problem, {SearchMethod::layers});
  const Analysis placed(lines + "out NoOp ^" + gradient, {.plan = optimum.plan.text});
  for (const std::string layer : {"1", "2", "3", "4"}) {
    const std::string device = layer < "3" ? "GPU:0" : "GPU:1";
    CHECK(placed.device("l" + layer + "/w") == device);
    CHECK(placed.device("l" + layer + "/out") == device);
    CHECK(placed.device("gradients/l" + layer + "/out_grad/MatMul") == device);
  }
}

TEST_CASE("earliest task first gives branches to idle devices, and leaves a chain on one") {
  const std::string start = "x Placeholder shape=[4096,4096] \n a MatMul x x \n";
  const auto devices = [&](const std::string& rest) {
    return find_plan(Search(start + rest, 3).problem, {SearchMethod::earliest_first}).found.devices;
  };
  CHECK(devices("b MatMul a a \n out MatMul b b") == 1);
  CHECK(devices("b MatMul a a \n c MatMul a a \n out Add b c") == 2);
}

}  // namespace
}  // namespace graphplace::test
