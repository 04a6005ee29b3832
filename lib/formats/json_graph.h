#pragma once

#include <string>
#include <string_view>

#include "base/json_value.h"
#include "catalog/catalog.h"
#include "formats/format.h"

namespace graphplace {

struct JsonGraph {
  std::string encoded;
  bool is_plain = false;  // Some attribute was not written as protobuf JSON has it.
};

// Protobuf JSON, in which any attribute may instead be plain. Both throw Error.
JsonGraph read_json_graph(std::string_view text, Container container, const Catalog& catalog,
                          const std::string& file);
JsonGraph read_json_graph(const JsonValue& root, Container container, const Catalog& catalog,
                          const std::string& file);

}  // namespace graphplace
