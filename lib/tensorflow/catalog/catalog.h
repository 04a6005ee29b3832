#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/catalog/op_def.h"

namespace graphplace::tf {

// The ops and kernels of one TensorFlow release, as schemas/export.py wrote them. Of a shipped
// one, nothing is parsed until an op is asked for.
class Catalog {
 public:
  // An empty `release` means the newest. Throws Error for one that is not shipped.
  static Catalog shipped(std::string_view release);
  // Oldest first.
  static std::vector<Catalog> all_shipped();

  // A user's file. One that names its TensorFlow stands alone, and one that does not adds to the
  // shipped `release`. Throws Error.
  static Catalog parse(std::string_view text, const std::string& file, std::string_view release);

  // "2.14".
  const std::string& release() const { return release_; }
  bool is_at_least(int major, int minor) const;
  // The version of GraphDef that the release writes, if the catalog says.
  std::optional<int64_t> graph_version() const;
  // "TensorFlow 2.14", or the user's file.
  std::string describe() const;

  std::optional<OpDef> find(std::string_view op) const;
  std::vector<std::string_view> op_names() const;

 private:
  Catalog() = default;
  Catalog(std::string_view release, std::string_view text);

  std::string release_, file_;
  std::optional<int64_t> own_graph_version_;
  std::string_view head_;   // All before the first op.
  std::string_view lines_;  // One op a line, sorted.
  // Those of the shipped release, for own ops that say nothing of XLA.
  std::string_view xla_lines_;
  std::map<std::string, OpDef, std::less<>> own_ops_;
};

}  // namespace graphplace::tf
