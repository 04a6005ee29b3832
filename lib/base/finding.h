#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "graphplace/results.h"

namespace graphplace {

inline constexpr std::array kSeverities = {Severity::note, Severity::warning, Severity::error};

inline std::string_view severity_name(Severity severity) {
  return std::array{"note", "warning", "error"}[static_cast<size_t>(severity)];
}

inline std::optional<Severity> parse_severity(std::string_view name) {
  for (const Severity severity : kSeverities) {
    if (severity_name(severity) == name) return severity;
  }
  return std::nullopt;
}

}  // namespace graphplace
