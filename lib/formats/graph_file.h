#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/diagnostic.h"
#include "base/error.h"
#include "base/wire.h"
#include "formats/format.h"
#include "graph/model.h"

namespace graphplace {

// A graph as read, with what the writer needs to give the file back.
struct GraphFile {
  Format format;
  Bytes encoded;  // The container in wire format, whatever its encoding on disk.
  // The fields that lead from the container to the GraphDef, outermost first.
  std::vector<wire::Field> nesting;
  Model model;
  Diagnostics diagnostics;

  std::string_view graph_def() const {
    return nesting.empty() ? encoded.view() : nesting.back().bytes;
  }

  // What to tell the user of damage that a later stage met in an attribute.
  Error explain(const wire::Malformed& damage) const;
};

// `path` is a file, a SavedModel's folder, or "-". Throws Error.
GraphFile read_graph_file(const std::string& path);

// The same, from a file's content. `file` is for messages.
GraphFile parse_graph_file(Bytes content, const std::string& file);

}  // namespace graphplace
