#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

// The parts of a JSON report that have a file of their own, and what they share with the rest.
namespace graphplace::report {

void write_inventory(const Report& report, JsonWriter& json);
void write_explanation(const Report& report, JsonWriter& json);

// "name", "op", "requested" and, once placed, "device", "reason" and "because".
void write_node(const Report& report, NodeId node, JsonWriter& json);
void write_chain(const std::vector<Link>& chain, JsonWriter& json);
void write_dtype_and_shape(DType dtype, const Shape& shape, JsonWriter& json);

inline std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

// A list of objects, whose fields `fields` writes.
template <class Items, class Fields>
void write_objects(JsonWriter& json, std::string_view key, const Items& items, Fields fields,
                   JsonWriter::Layout layout = JsonWriter::Layout::one_line) {
  json.key(key).begin_list();
  for (const auto& item : items) {
    json.begin_object(layout);
    fields(item);
    json.end();
  }
  json.end();
}

}  // namespace graphplace::report
