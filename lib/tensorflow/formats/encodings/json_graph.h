#pragma once

#include <string>

#include "base/json/cursor.h"
#include "tensorflow/catalog/catalog.h"
#include "tensorflow/formats/format.h"

namespace graphplace {

struct JsonGraph {
  std::string encoded;
  bool is_plain = false;  // Some attribute was not written as protobuf JSON has it.
};

// Protobuf JSON, in which any attribute may instead be plain. `path` says where the cursor stands
// in its document; if it is empty, the graph must be the whole of it. Throws Error.
JsonGraph read_json_graph(JsonCursor cursor, const std::string& path, Container container,
                          const Catalog& catalog);

}  // namespace graphplace
