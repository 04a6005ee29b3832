#include "analysis/cost/hardware.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/json/value.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace {
namespace embedded {
std::string_view hardware();
}

namespace {

constexpr double kNvlinkLatency = 3e-6;

double read_within(const JsonValue& value, double number, double least, double most) {
  if (number >= least && number <= most) return number;
  value.fail(fmt::format("{} is out of range", value.to_text()),
             fmt::format("write a number from {:g} to {:g}", least, most));
}

// The limits keep every time finite.
double read_rate(const JsonValue& value) {
  const bool is_text = value.kind() == JsonValue::Kind::string;
  return read_within(value, is_text ? static_cast<double>(value.as_bytes()) : value.as_real(), 1,
                     1e21);
}

double read_seconds(const JsonValue& value) { return read_within(value, value.as_real(), 0, 3600); }

Interconnect read_interconnect(const JsonValue& object, Interconnect link) {
  object.allow_keys("bandwidth latency_seconds");
  if (link.bytes_per_second == 0 || object.find("bandwidth") != nullptr)
    link.bytes_per_second = read_rate(object.at("bandwidth"));
  if (const JsonValue* latency = object.find("latency_seconds"))
    link.latency_seconds = read_seconds(*latency);
  return link;
}

Efficiency read_efficiency(const JsonValue& object, Efficiency shares) {
  object.allow_keys("products convolutions convolutions_3x3 memory links");
  const auto read = [&](std::string_view key, double& share) {
    if (const JsonValue* value = object.find(key))
      share = read_within(*value, value->as_real(), 1e-6, 100);
  };
  read("products", shares.matmuls);
  read("convolutions", shares.convolutions);
  read("convolutions", shares.convolutions_3x3);
  read("convolutions_3x3", shares.convolutions_3x3);
  read("memory", shares.memory);
  read("links", shares.links);
  return shares;
}

void read_figure(const JsonValue& value, Hardware& hardware) {
  const std::string& key = value.key();
  if (key == "source") hardware.source = value.as_string();
  if (key == "compute_capability")
    hardware.memory.compute_capability = read_within(value, value.as_real(), 1, 100);
  if (key == "memory_bandwidth") hardware.memory_bytes_per_second = read_rate(value);
  if (key == "launch_seconds") hardware.launch_seconds = read_seconds(value);
  if (key == "efficiency") hardware.efficiency = read_efficiency(value, hardware.efficiency);
  if (key == "pcie") hardware.pcie = read_interconnect(value, hardware.pcie);
  if (key == "network") hardware.network = read_interconnect(value, hardware.network);
  if (key == "nvlink" && value.is_null()) hardware.nvlink.reset();
  if (key == "nvlink" && !value.is_null())
    hardware.nvlink =
        read_interconnect(value, hardware.nvlink.value_or(Interconnect{0, kNvlinkLatency}));
  if (key != "flops") return;
  value.allow_keys("float64 float32 float16 bfloat16");
  for (const JsonValue& rate : value.members())
    hardware.flops[dtype_from_name(rate.key())] = read_rate(rate);
}

void read_memory(const JsonValue& profile, CardMemory& memory) {
  if (const JsonValue* total = profile.find("memory")) {
    // What is usable of the profile that it is like says nothing of another size.
    if (memory.total != total->as_bytes()) memory.usable.reset();
    memory.total = total->as_bytes();
  }
  const JsonValue* usable = profile.find("usable_memory");
  if (usable == nullptr) return;
  memory.usable = usable->as_bytes();
  if (memory.usable > memory.total)
    usable->fail(R"(this is more than the profile's "memory")",
                 R"(give the whole card's as "memory")");
}

// "NVIDIA A100-SXM4-40GB" becomes "a10040gb".
std::string bare_name(std::string_view name) {
  std::string bare;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) bare += static_cast<char>(std::tolower(c));
  }
  for (const std::string_view word :
       {"nvidia", "tesla", "geforce", "sxm2", "sxm4", "sxm5", "sxm", "hbm3"}) {
    if (const size_t at = bare.find(word); at != std::string::npos) bare.erase(at, word.size());
  }
  for (const auto& [alias, meant] : {std::pair("v100", "v10016gb"),
                                     {"a100", "a10040gb"},
                                     {"a100pcie", "a100pcie40gb"},
                                     {"a10040gbpcie", "a100pcie40gb"},
                                     {"a10080gbpcie", "a100pcie80gb"},
                                     {"4090", "rtx4090"},
                                     {"h10080gb", "h100"},
                                     {"h200141gb", "h200"}}) {
    if (bare == alias) return meant;
  }
  return bare;
}

}  // namespace

void write_hardware(const Hardware& hardware, JsonWriter& json) {
  json.key(hardware.name).begin_object();
  json.field("source", hardware.source);
  if (hardware.memory.total) {
    json.field("memory", hardware.memory.total);
    json.field("compute_capability", hardware.memory.compute_capability);
  }
  json.key("flops").begin_object(JsonWriter::Layout::one_line);
  for (const auto& [dtype, rate] : hardware.flops) json.field(dtype_name(dtype), rate);
  json.end();
  json.field("memory_bandwidth", hardware.memory_bytes_per_second);
  json.field("launch_seconds", hardware.launch_seconds);
  json.key("efficiency").begin_object(JsonWriter::Layout::one_line);
  json.field("products", hardware.efficiency.matmuls);
  json.field("convolutions", hardware.efficiency.convolutions);
  json.field("convolutions_3x3", hardware.efficiency.convolutions_3x3);
  json.field("memory", hardware.efficiency.memory);
  json.end();
  json.end();
}

HardwareProfiles::HardwareProfiles(const JsonValue* own) {
  read(JsonValue::parse(embedded::hardware(), "the shipped hardware profiles"));
  shipped_ = profiles_.size();
  if (own != nullptr) read(*own);
}

void HardwareProfiles::read(const JsonValue& profiles) {
  for (const JsonValue& object : profiles.members()) {
    object.allow_keys(
        "like source flops memory_bandwidth launch_seconds memory usable_memory "
        "compute_capability efficiency pcie nvlink network");
    const JsonValue* like = object.find("like");
    const Hardware* base =
        like != nullptr ? &require(like->as_string(), like->place()) : find(object.key());
    Hardware hardware = base != nullptr ? *base : Hardware();
    hardware.name = object.key();
    hardware.source = "the cluster file";
    for (const JsonValue& value : object.members()) read_figure(value, hardware);
    read_memory(object, hardware.memory);
    if (!hardware.flops.contains(DType::float32) || hardware.memory_bytes_per_second == 0) {
      object.fail("this profile lacks the rate of float32, or its memory's bandwidth",
                  R"(add "flops": {"float32": 15e12} and "memory_bandwidth": "900GB", or start )"
                  R"(from another with "like": "v100-16gb")");
    }
    profiles_.push_back(std::move(hardware));
  }
}

const Hardware* HardwareProfiles::find(std::string_view name) const {
  auto found = std::ranges::find(profiles_.rbegin(), profiles_.rend(), name, &Hardware::name);
  const auto bare = [](const Hardware& each) { return bare_name(each.name); };
  if (found == profiles_.rend() && !bare_name(name).empty())
    found = std::ranges::find(profiles_.rbegin(), profiles_.rend(), bare_name(name), bare);
  return found == profiles_.rend() ? nullptr : &*found;
}

std::vector<std::string> HardwareProfiles::shipped_cards() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < shipped_; ++i) {
    if (profiles_[i].memory.total) names.push_back(profiles_[i].name);
  }
  std::ranges::stable_sort(names, {},
                           [&](const std::string& name) { return find(name)->memory.total; });
  return names;
}

const Hardware& HardwareProfiles::require(std::string_view name, const std::string& place) const {
  if (const Hardware* found = find(name)) return *found;
  if (place == "--gpu" && parse_count(name)) {
    throw Error(place, fmt::format("'{}' is a number, not a card", name),
                "did you mean --gpus? --gpu takes a name such as t4");
  }
  if (place == "--gpu" && (name == "all" || name.find(',') != name.npos))
    throw Error(place, "only `graphplace memory` compares several cards", "name one, such as t4");
  std::vector<std::string_view> names;
  for (const Hardware& each : profiles_) {
    if (std::ranges::count(names, each.name) == 0) names.emplace_back(each.name);
  }
  throw Error(place, fmt::format("there is no hardware profile '{}'", name),
              suggest(name, names,
                      fmt::format(R"(use one of {}, or describe it under "hardware" in a cluster )"
                                  "file",
                                  joined({names.begin(), names.end()}))));
}

}  // namespace graphplace
