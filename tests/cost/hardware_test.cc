#include "analysis/cost/hardware.h"

#include "base/json/value.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

HardwareProfiles book_of(const std::string& json) {
  const JsonValue profiles = JsonValue::parse(json, "cluster.json");
  return HardwareProfiles(&profiles);
}

TEST_CASE("a card is found by the names that people and nvidia-smi give it") {
  const HardwareProfiles book;
  for (const auto& [given, meant] : {std::pair("t4", "t4"),
                                     {"Tesla T4", "t4"},
                                     {"V100", "v100-16gb"},
                                     {"Tesla V100-SXM2-32GB", "v100-32gb"},
                                     {"a100", "a100-40gb"},
                                     {"NVIDIA A100-SXM4-80GB", "a100-80gb"},
                                     {"NVIDIA H100 80GB HBM3", "h100"},
                                     {"NVIDIA H100 PCIe", "h100-pcie"},
                                     {"H200", "h200"}}) {
    CHECK(book.require(given, "--gpu").name == meant);
  }
  CHECK(book.find("-") == nullptr);
  CHECK_HAS(refusal([&] { book.require("a100-40gn", "--gpu"); }), "did you mean 'a100-40gb'");
  CHECK_HAS(refusal([&] { book.require("2", "--gpu"); }), "--gpus");
}

TEST_CASE("a profile starts from the one that it is like, or that has its name") {
  const HardwareProfiles book = book_of(R"({
    "slow": {"like": "h100", "nvlink": null, "flops": {"float32": 1e12}},
    "t4": {"memory": "8GiB"}})");
  const Hardware& slow = book.require("slow", "");
  CHECK(!slow.nvlink);
  CHECK(slow.flops_of(DType::float32) == 1e12);
  CHECK(slow.flops_of(DType::float16) == 989e12);
  CHECK(slow.source == "the cluster file");
  CHECK(book.require("Tesla T4", "").memory.total == int64_t{8} << 30);
  CHECK_FALSE(book.require("t4", "").memory.usable);
  CHECK(book.require("t4", "").flops_of(DType::bfloat16) == 8.1e12);
}

TEST_CASE("a profile that could give no finite time is refused") {
  const auto refused = [](const std::string& json) { return refusal([&] { book_of(json); }); };
  CHECK_HAS(refused(R"({"mine": {"memory_bandwidth": "1GB"}})"), "lacks the rate of float32");
  CHECK_HAS(refused(R"({"t4": {"memory_bandwidth": 0}})"),
            "t4.memory_bandwidth: 0 is out of range");
  CHECK_HAS(refused(R"({"t4": {"launch_seconds": -1}})"), "out of range");
  CHECK_HAS(refused(R"({"t4": {"efficiency": {"memory": 0}}})"), "out of range");
  CHECK_HAS(refused(R"({"t4": {"nvlink": {}}})"), "'bandwidth' is missing");
  CHECK_HAS(refused(R"({"t4": {"flop": {}}})"), "did you mean 'flops'");
  CHECK_HAS(refused(R"({"a": {"like": "a"}})"), "no hardware profile 'a'");
}

}  // namespace
}  // namespace graphplace::test
