#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/memory/capacities.h"
#include "graph/dtype.h"

namespace graphplace {

class JsonValue;
class JsonWriter;

struct Interconnect {
  double bytes_per_second = 0;  // In one direction.
  double latency_seconds = 0;
};

// The share of each peak rate that real work reaches.
struct Efficiency {
  double matmuls = 0.7, convolutions = 0.6;
  // With a stride of 1. Winograd's algorithm can take it past 1.
  double convolutions_3x3 = 0.6;
  double memory = 0.8, links = 0.8;
};

// A kind of processor. The defaults are assumptions, which docs/reference/clusters.md lists.
struct Hardware {
  std::string name, source;
  std::map<DType, double> flops;  // It always has float32.
  double memory_bytes_per_second = 0;
  double launch_seconds = 5e-6;
  CardMemory memory;
  Efficiency efficiency;
  Interconnect pcie = {16e9, 7e-6};
  std::optional<Interconnect> nvlink;
  Interconnect network = {3.125e9, 1e-4};  // Of a host.

  // A type without a rate of its own is computed as float32.
  double flops_of(DType dtype) const {
    const auto found = flops.find(dtype);
    return found != flops.end() ? found->second : flops.at(DType::float32);
  }
};

inline constexpr std::string_view kDefaultCpu = "cpu", kDefaultGpu = "a100-40gb";

// The figures that can be measured on one processor, as a cluster file takes them.
void write_hardware(const Hardware& hardware, JsonWriter& json);

// The shipped profiles, and a cluster file's own.
class HardwareProfiles {
 public:
  // `own` is the file's "hardware", or null. Throws Error.
  explicit HardwareProfiles(const JsonValue* own = nullptr);

  // Also takes "Tesla T4", "A100_40GB" and "v100". Null if there is none.
  const Hardware* find(std::string_view name) const;
  // Throws Error, which names `place`.
  const Hardware& require(std::string_view name, const std::string& place) const;

  // The GPUs that are shipped, smallest first.
  std::vector<std::string> shipped_cards() const;

 private:
  void read(const JsonValue& profiles);

  size_t shipped_ = 0;             // They come first.
  std::deque<Hardware> profiles_;  // A later one hides an earlier one of its name.
};

}  // namespace graphplace
