#include <random>

#include "support/loops.h"
#include "support/timing.h"

namespace graphplace::test {
namespace {

using doctest::Approx;

const std::string kSource = "w VariableV2 shape=[250] @/gpu:0 \n";
const Setup kPcie = {.cluster = slow_host("card", 3)},
            kNvlink = {.cluster = slow_host("linked", 3)};
const Setup kServed = {
    .cluster = slow_cluster(R"({"ps": {}, "worker": {"tasks": 2, "gpus": 1, "gpu": "card"}})")};

TEST_CASE("a device runs one kernel at a time, in the order in which they become ready") {
  const Timing timing(kSource + R"(
    a Relu w
    late Relu a
    b Relu w
    out Add late b)",
                      kPcie);
  CHECK(timing.timeline() == "a 0-2 b 2-4 late 4-6 out 6-9");
  CHECK(timing.result.devices.at(0).seconds == 9);
  CHECK(timing.result.devices.at(0).calls == 4);
}

TEST_CASE("a kernel takes its launch, and the slower of arithmetic and memory") {
  const auto product = [](const std::string& type, const std::string& a, const std::string& b) {
    return "a VariableV2 dtype=" + type + " shape=" + a + "\n b VariableV2 dtype=" + type +
           " shape=" + b + "\n out MatMul a b T=" + type;
  };
  CHECK(Timing(product("float", "[20,20]", "[20,20]"), kPcie).seconds() == 16);
  CHECK(Timing(product("half", "[20,20]", "[20,20]"), kPcie).seconds() == 4);
  CHECK(Timing(product("float", "[1,100]", "[100,1]"), kPcie).seconds() == Approx(0.804));
  const Setup shipped = {.cluster = R"({"jobs": {"localhost": {"gpus": 1, "gpu": "v100"}}})"};
  CHECK(Timing(product("float", "[4096,4096]", "[4096,4096]"), shipped).seconds() ==
        Approx(5e-6 + 2.0 * 4096 * 4096 * 4096 / (15.7e12 * 0.7)).scale(0));
}

TEST_CASE("a convolution over few channels does not fill the arithmetic units") {
  const auto seconds = [](const std::string& channels) {
    return Timing("x VariableV2 shape=[1,10,10," + channels + "]\n k VariableV2 shape=[5,5," +
                      channels + ",1]\n out Conv2D x k strides=(1,1,1,1) padding='SAME'",
                  kPcie)
        .seconds();
  };
  CHECK(seconds("16") == 80);
  CHECK(seconds("8") == 40);
  CHECK(seconds("2") == 40);
}

TEST_CASE("a transfer overlaps with kernels, and serves every reader on its destination") {
  const Timing timing(kSource + R"(
    a Relu w @/gpu:0
    c Relu a @/gpu:1
    out Add a c @/gpu:1)",
                      kPcie);
  CHECK(timing.timeline() == "a 0-2 >a 2-12.5 c 12.5-14.5 out 14.5-17.5");
  const Timing both(kSource + R"(
    a Relu w @/gpu:0
    b Relu a @/gpu:0
    c Relu a @/gpu:1
    out NoOp ^b ^c)",
                    kPcie);
  CHECK(both.timeline() == "a 0-2 b 2-4 >a 2-12.5 c 12.5-14.5");
  CHECK(both.result.critical_transfer_seconds() == 10.5);
  CHECK(both.result.critical_path.size() == 3);
}

TEST_CASE("transfers contend for the sender's link and for the receiver's") {
  CHECK(Timing(kSource + "a Relu w @/gpu:1 \n b Relu w @/gpu:2 \n out NoOp ^a ^b", kNvlink)
            .timeline() == ">w 0-1 >w 1-2 a 1-3 b 2-4");
  const std::string other = "v VariableV2 shape=[250] @/gpu:1 \n";
  CHECK(Timing(kSource + other + "out Add w v @/gpu:2", kNvlink).timeline() ==
        ">w 0-1 >v 1-2 out 2-5");
  // Each direction has its own.
  CHECK(Timing(kSource + other + "a Relu w @/gpu:1 \n b Relu v @/gpu:0 \n out NoOp ^a ^b", kNvlink)
            .timeline() == ">w 0-1 >v 0-1 a 1-3 b 1-3");
}

TEST_CASE("an input comes from the host, wherever its placeholder is") {
  CHECK(Timing("x Placeholder shape=[250] @/gpu:1 \n out Relu x @/gpu:0", kNvlink).timeline() ==
        ">x 0-10.5 out 10.5-12.5");
}

TEST_CASE("between tasks a tensor goes through both hosts, and messages overlap their latency") {
  const Timing timing(R"(
    v VariableV2 shape=[250] @/job:ps
    w VariableV2 shape=[250] @/job:ps
    out Add v w @/job:worker/task:0/gpu:0)",
                      kServed);
  CHECK(timing.timeline() == ">v 0-8 >w 5-13 >v 8-18.5 >w 18.5-29 out 29-32");
  double total = 0;
  for (const auto& each : timing.result.critical_path) total += each.seconds;
  CHECK(total == 32);
}

TEST_CASE("a control edge costs only a network's latency") {
  const std::string lines =
      "w VariableV2 shape=[250] @/job:ps \n a Relu w @/job:ps \n out NoOp ^a ";
  CHECK(Timing(lines + "@/job:ps", kServed).seconds() == 4);
  CHECK(Timing(lines + "@/job:worker/task:1", kServed).seconds() == 7);
}

TEST_CASE("replicas share the servers' links and queues") {
  const std::string lines = R"(
    w VariableV2 shape=[250] @/job:ps
    a Relu w @/job:ps
    out Relu a @/job:worker/task:0/cpu:0)";
  CHECK(Timing(lines, kServed).seconds() == 16);
  const Timing both(lines, kServed, "worker");
  CHECK(both.timeline() == "a 0-4 a 4-8 >a 4-12 >a 9-17 out 12-16 out 17-21");
  CHECK(both.result.devices.size() == 3);
  CHECK_HAS(refusal([&] { Timing(lines, kServed, "workers"); }), "did you mean 'worker'");
}

TEST_CASE("without servers, replicas read the variables from the task that has them") {
  const Timing timing(
      "w VariableV2 shape=[250] @/job:worker/task:0/cpu:0 \n out Relu w @/job:worker/task:0/cpu:0",
      kServed, "worker");
  CHECK(timing.timeline() == "out 0-4 >w 0-8 out 8-12");
}

TEST_CASE("a loop runs its body on every iteration, even if it is simulated in part") {
  const auto lines = [](const std::string& iterations) {
    return "start VariableV2 shape=[250] \n" + loop_lines(iterations, "new_x Relu x") +
           "out Relu result";
  };
  const Setup setup = {.cluster = slow_host("card", 0)};
  CHECK(Timing(lines("0"), setup).seconds() == 4);
  CHECK(Timing(lines("3"), setup).seconds() == 16);
  CHECK(Timing(lines("100000"), setup).seconds() == Approx(400004));
}

TEST_CASE("iterations overlap across devices only as far as parallel_iterations allows") {
  const auto seconds = [](const std::string& parallel) {
    std::string lines = "start VariableV2 shape=[250] \n" + loop_lines("10", R"(
      new_x Relu x @/gpu:0
      side Relu new_x @/gpu:1
      side_in Enter start frame_name='loop' @/gpu:1
      side_state Merge side_in side_next N=2 @/gpu:1
      side_switch Switch side_state go @/gpu:1
      side_next NextIteration side @/gpu:1
      side_out Exit side_switch @/gpu:1)") +
                        "out NoOp ^result ^side_out";
    lines.replace(lines.find("iterations=1"), 12, "iterations=" + parallel);
    const std::string fast = R"({"localhost": {"gpus": 2, "gpu": "linked"}})";
    std::string cluster = slow_cluster(fast);
    cluster.replace(cluster.find(R"(100, "latency_seconds": 0.5)"), 27,
                    R"(1e9, "latency_seconds": 0)");
    return Timing(lines, {.cluster = cluster}).seconds();
  };
  CHECK(seconds("1") == Approx(10 * 5).epsilon(0.03));
  CHECK(seconds("10") == Approx(10 * 2 + 3).epsilon(0.03));
}

TEST_CASE("of branches that data decides between, the costliest is taken") {
  const Timing timing(kSource + R"(
    flag Placeholder dtype=bool shape=[] @/cpu:0
    fork Switch w flag
    cheap Relu fork
    first Relu fork:1
    second Relu first
    out Merge cheap second N=2)",
                      kPcie);
  CHECK(timing.timeline() == "first 0-2 second 2-4");
  CHECK(timing.result.chooses_branches);
}

TEST_CASE("a time that depends on an unknown size or loop is unknown") {
  const Timing open(
      "x Placeholder shape=[?] \n" + kSource + "a Relu x \n b Relu w \n out NoOp ^a ^b", kNvlink);
  CHECK(!open.result.seconds());
  CHECK(open.result.known_seconds == 2);
  CHECK_HAS(spell(open.result.diagnostics.warnings), "unknown_time");
  const Timing endless("start VariableV2 shape=[] \n" + loop_lines("1", "new_x Relu x", kDataTest) +
                           "out Relu result",
                       kNvlink);
  CHECK(!endless.result.seconds());
}

TEST_CASE(
    "measured times replace the estimates of the nodes and the device type that they are for") {
  const std::string lines = kSource + "a Relu w @/gpu:0 \n b Relu a @/gpu:0 \n out Relu b @/gpu:0";
  MeasuredTimes measured{"times.json"};
  measured.by_type[DeviceSpec::kGpu] = {{"a", {7, "Relu", 2000}}, {"b", {9, "Relu", 4000}}};
  measured.by_type[DeviceSpec::kCpu] = {{"out", {100}}};
  const Timing timing(lines, kPcie, {}, &measured);
  CHECK(timing.timeline() == "a 0-7 b 7-9 out 9-11");
  CHECK_HAS(spell(timing.result.diagnostics.warnings), "stale_profile");

  measured.by_type[DeviceSpec::kGpu].clear();
  const Timing borrowed(lines, kPcie, {}, &measured);
  CHECK(borrowed.seconds() == 104);
  CHECK_HAS(spell(borrowed.result.diagnostics.warnings), "profile_of_cpu");

  measured.by_type[DeviceSpec::kCpu] = {{"elsewhere", {1}}};
  CHECK_HAS(refusal([&] { Timing(lines, kPcie, {}, &measured); }), "times no kernel");
}

TEST_CASE("contracting the tasks leaves every schedule on one host as long as it was") {
  std::mt19937 random(1);
  int folded = 0;
  for (int round = 0; round < 40; ++round) {
    std::string lines = "n0 VariableV2 shape=[250] \n n1 Placeholder shape=[250] \n", last;
    for (unsigned node = 2; node < 30; ++node) {
      const auto earlier = [&] { return " n" + std::to_string(random() % node); };
      const unsigned kind = random() % 4;
      lines += "n" + std::to_string(node) +
               (kind == 0   ? " Add" + earlier()
                : kind == 1 ? " Relu"
                            : " Identity");
      lines += earlier() + (kind == 3 ? " ^" + earlier().substr(1) : "") + "\n";
      last += " ^n" + std::to_string(node);
    }
    const Timing timing(lines.append("out NoOp").append(last), kNvlink);
    TaskGraph tasks = timing.model.tasks();
    for (TaskGraph::Task& task : tasks.tasks) task.site = static_cast<int32_t>(random() % 4);
    const TaskGraph fewer = contracted(tasks);
    folded += tasks.size() - fewer.size();
    const std::vector<DeviceId> devices = {1, 2, 3, 1};
    CHECK(Simulator(fewer, timing.machine, timing.model.times()).run(devices).seconds ==
          Simulator(tasks, timing.machine, timing.model.times()).run(devices).seconds);
  }
  CHECK(folded > 100);
}

}  // namespace
}  // namespace graphplace::test
