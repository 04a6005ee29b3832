#pragma once

#include <array>
#include <memory>
#include <optional>

#include "analysis/diff/side.h"
#include "options.h"
#include "pipeline.h"

namespace graphplace::cli {

inline constexpr std::array kSideTitles = {"old", "new"};
// The common flags that can be given for one side.
inline constexpr std::string_view kSideFlags =
    "--plan --cluster --gpus --soft --batch --tensorflow --catalog --tags";

// The two sides of a diff, read and placed.
class DiffSides {
 public:
  // Throws Error.
  explicit DiffSides(const Options& options);

  const diff::Side& before() const { return inputs_[0].side.value(); }
  const diff::Side& after() const { return inputs_[1].side.value(); }

  // What either side's stages warned of, as far as it bears on the comparison.
  const std::vector<Diagnostic>& warnings() const { return warnings_; }

  // With which `explain` places as the new side was; none if that is no graph.
  std::vector<std::string> explain_arguments() const;

  // Throws Error if `path` is an input, or lies inside one.
  void protect_inputs_from(const std::string& path);

  // What to tell the user of damage that the comparison met in an attribute.
  Error explain(const wire::Malformed& damage) const;

 private:
  struct Input {
    std::string_view title;
    bool has_own_flags = false;
    Options options;
    std::string file;
    Bytes content;
    std::unique_ptr<Pipeline> pipeline;
    std::optional<diff::Side> side;
  };

  static void read(Input& input);
  static void open(Input& input);
  void adopt_cluster(Input& input, const diff::Side& log);
  void place(Input& input);
  void warn(Diagnostic warning);

  std::array<Input, 2> inputs_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace graphplace::cli
