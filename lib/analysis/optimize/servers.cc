#include "analysis/optimize/units.h"

#include <fmt/core.h>

#include <map>

#include "analysis/memory/memory.h"
#include "analysis/placement/trial.h"
#include "base/json/writer.h"

namespace graphplace::optimize {
namespace {

using Loads = std::map<DeviceSpec, double>;

double mean_of(const Loads& loads) {
  double total = 0;
  for (const auto& entry : loads) total += entry.second;
  return total / static_cast<double>(loads.size());
}

double imbalance_of(const Loads& loads) {
  double most = 0;
  for (const auto& entry : loads) most = std::max(most, entry.second);
  return most == 0 ? 1 : most / mean_of(loads);
}

// If the pieces were dealt largest first, each to the emptiest server.
double imbalance_with(Loads loads, std::vector<double> pieces) {
  std::sort(pieces.rbegin(), pieces.rend());
  for (const double bytes : pieces) {
    std::ranges::min_element(loads, [](const auto& a, const auto& b) {
      return a.second < b.second;
    })->second += bytes;
  }
  return imbalance_of(loads);
}

// `dealt` is largest first, and `pinned` leaves it out.
std::vector<PartitionProposal> proposals_for(const Problem& problem, const Units& units,
                                             const std::vector<UnitId>& dealt, const Loads& pinned,
                                             const Loads& loads) {
  const double mean = mean_of(loads), imbalance = imbalance_of(loads);
  std::vector<PartitionProposal> proposals;
  std::vector<double> pieces;
  for (const UnitId id : dealt) {
    const Unit& unit = units.all[id];
    const auto bytes = static_cast<double>(unit.variable_bytes);
    const Shape shape = problem.shaped.variable_shape(unit.chief);
    const int64_t shards = bytes > mean * kToleratedImbalance && shape.rank() > 0
                               ? std::clamp<int64_t>(shape[0], 1, std::ssize(loads))
                               : 1;
    pieces.insert(pieces.end(), shards, bytes / static_cast<double>(shards));
    if (shards > 1) {
      proposals.push_back({std::string(problem.shaped.graph().name(unit.chief)),
                           unit.variable_bytes, shards, imbalance});
    }
  }
  const double after = proposals.empty() ? imbalance : imbalance_with(pinned, pieces);
  for (PartitionProposal& proposal : proposals) proposal.imbalance_after = after;
  return proposals;
}

}  // namespace

std::string PartitionProposal::rule() const {
  return fmt::format(R"({{"match": {{"name": {}}}, "shards": {}}})", json_string(as_glob(variable)),
                     shards);
}

Diagnostic PartitionProposal::warning() const {
  return {.code = "variable_dominates",
          .nodes = {variable},
          .message =
              fmt::format("'{}' and its slots take {}, more than one server's share: the "
                          "fullest holds {:.2f} times the mean, and in {} shards would hold {:.2f}",
                          variable, format_bytes(bytes), imbalance, shards, imbalance_after),
          .fix = fmt::format(R"(optimize again with a --plan that holds {{"partition": [{}]}})",
                             rule())};
}

std::vector<PartitionProposal> balance_servers(const Problem& problem,
                                               const PlacementConstraints& constraints,
                                               Units& units) {
  if (constraints.server_job().empty()) return {};
  const std::vector<Device>& devices = problem.cluster.devices();
  const auto serves = [&](DeviceId id) {
    return devices[id].spec.job() == constraints.server_job();
  };
  Loads loads;
  for (DeviceId id = 0; id < std::ssize(devices); ++id) {
    if (serves(id)) loads[devices[id].spec.host()] = 0;
  }
  const auto load = [&](DeviceId id) -> double& { return loads[devices[id].spec.host()]; };
  std::vector<UnitId> dealt;
  for (UnitId unit = 0; unit < units.size(); ++unit) {
    const std::vector<DeviceId>& choices = units.devices(unit);
    if (units.all[unit].variable_bytes == 0 || !serves(choices.front()) || !serves(choices.back()))
      continue;
    if (choices.size() > 1) dealt.push_back(unit);
    if (choices.size() == 1)
      load(choices[0]) += static_cast<double>(units.all[unit].variable_bytes);
  }
  std::ranges::stable_sort(dealt, [&](UnitId a, UnitId b) {
    return units.all[a].variable_bytes > units.all[b].variable_bytes;
  });
  const Loads pinned = loads;
  for (const UnitId unit : dealt) {
    // Of a server's devices, the kind that TensorFlow would take.
    const DeviceId before =
        constraints.placement().device(problem.placed_node(units.all[unit].chief));
    const auto rank = [&](DeviceId id) {
      return std::pair(
          load(id), devices[id].spec[DeviceSpec::kType] != devices[before].spec[DeviceSpec::kType]);
    };
    const DeviceId emptiest = *std::ranges::min_element(
        units.devices(unit), [&](DeviceId a, DeviceId b) { return rank(a) < rank(b); });
    load(emptiest) += static_cast<double>(units.all[unit].variable_bytes);
    units.all[unit].choices = units.choices.intern({emptiest});
  }
  return proposals_for(problem, units, dealt, pinned, loads);
}

}  // namespace graphplace::optimize
