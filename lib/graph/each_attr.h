#pragma once

#include <string_view>

#include "base/wire.h"
#include "graph/attr.h"

namespace graphplace {

// Calls `visit` with the name and value of each attribute in a run of a NodeDef's fields.
template <class Visit>
void for_each_attr(std::string_view attrs, Visit visit) {
  for (const wire::Field& field : wire::Fields(attrs)) {
    if (!field.is_bytes(node_field::kAttr)) continue;
    visit(Attr::key_of(field.bytes), Attr(wire::bytes_field(field.bytes, node_field::kValue)));
  }
}

}  // namespace graphplace
