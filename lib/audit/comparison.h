#pragma once

#include <array>

#include "analysis/diff/gate.h"
#include "audit/stages.h"

namespace graphplace {

inline constexpr std::array kSideTitles = {"old", "new"};

// git names it for the side that a new or deleted file lacks.
inline constexpr std::string_view kNoFile = "/dev/null";

// The two sides of a diff, read and placed. Each is a graph, a saved report, a log or kNoFile.
class Comparison {
 public:
  struct Source {
    Input graph;
    Options options;
    bool has_own_options = false;
    const Framework* framework = nullptr;  // By default, the content decides.
    // Fills in the content of the options' files. It is called only if the side may be a graph.
    std::function<void(Options&)> fetch;
  };

  // Throws Error.
  Comparison(const Source& before, const Source& after, diff::Gate gate);

  // It views this.
  report::Report report();
  // Throws Error if `output` is an input, or lies inside one.
  void protect_inputs_from(const std::string& output);
  // What to tell the user of damage that the comparison met in an attribute.
  Error explain(const Damaged& damage) const;

 private:
  struct Operand {
    std::string_view title;
    GraphContent content;
    std::unique_ptr<Stages> stages;  // Null unless it is a graph.
    std::optional<diff::PlacementSnapshot> side;
  };

  static void open(const Source& source, Operand& operand);
  void adopt_cluster(Stages& stages, const diff::PlacementSnapshot& log);
  void place(Operand& operand);
  void count_as_written(Operand& operand, const std::string& report);
  void warn(Diagnostic warning);

  diff::Gate gate_;
  std::array<Operand, 2> operands_ = {{{kSideTitles[0]}, {kSideTitles[1]}}};
  std::vector<Diagnostic> warnings_;  // Of either side, as far as they bear on the comparison.
  Lazy<diff::Diff> diff_;
  Lazy<report::Report> new_side_;
};

}  // namespace graphplace
