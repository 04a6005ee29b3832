#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/graph_file.h"

namespace graphplace {

// What to write in place of a node's own fields. Nothing leaves a field as it is.
struct NodeEdit {
  std::optional<std::string> device;
  std::optional<std::vector<std::string>> classes;  // The `_class` attribute.
};

using Editor = std::function<NodeEdit(NodeId)>;
using ByteSink = std::function<void(std::string_view)>;

// Writes the file's container with each node edited. In binary, every other byte is copied, so
// fields that we know nothing of survive. `output` is for messages.
void write_graph(const GraphFile& file, const Editor& edit, Encoding encoding,
                 const std::string& output, const ByteSink& sink);

}  // namespace graphplace
