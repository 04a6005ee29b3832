#pragma once

#include <array>
#include <unordered_map>

#include "report/report.h"

namespace graphplace::report {

// The words of `explain` for where a node is, which the page has for every node.
class GroundsText {
 public:
  static constexpr size_t kSections = 4, kGroupSection = 2;

  // Of the report, it reads the model, the requests, the placer and the placement.
  GroundsText(const Report& report, NodeNamer name);

  std::array<Section, kSections> sections(const Rationale& grounds) const;

 private:
  std::string origin(NodeId node) const;
  Section verdict(const Rationale& grounds) const;
  Section request(const Rationale& grounds) const;
  Section group(const Rationale& grounds) const;
  Section ruled_out(const Rationale& grounds) const;

  const Report& report_;
  NodeNamer name_;
  std::unordered_map<NodeId, const Call*> calls_;
  std::vector<std::string> device_names_;
};

}  // namespace graphplace::report
