#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_set>

#include "analysis/check/check.h"
#include "base/json/writer.h"

namespace graphplace::check {

// The findings of an earlier check, which no longer fail.
class Baseline {
 public:
  // From what write_baseline() wrote, or the JSON of `check` or `audit`. Throws Error.
  Baseline(std::string_view text, const std::string& file);

  // Moves the findings that it holds to `accepted`. One with further nodes keeps only those.
  void apply(Check& check) const;

 private:
  struct Known {
    Severity severity = Severity::note;
    std::optional<int64_t> excess_bytes;
    std::unordered_set<std::string> nodes;
  };

  std::map<std::pair<std::string, std::string>, Known> known_;  // By rule and subject.
};

// Of the accepted findings. Only what decides whether a finding is accepted, so that the file
// changes only with that.
void write_baseline(const Check& check, const JsonWriter::Sink& sink);

}  // namespace graphplace::check
