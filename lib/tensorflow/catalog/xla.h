#pragma once

#include <string_view>

#include "graph/attr.h"

namespace graphplace {

// Whether XLA has to compile the node that has these attributes, so that no kernel of its op runs.
inline bool is_left_to_xla(std::string_view attrs) {
  return Attr::find(attrs, "_XlaMustCompile").is_true() ||
         !Attr::find(attrs, "_xla_compile_id").string().empty() ||
         !Attr::find(attrs, "_tpu_replicate").string().empty();
}

}  // namespace graphplace
