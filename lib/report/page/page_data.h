#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "report/report.h"

// The JSON that a page's script reads, which data.js describes. Its texts are printable().
namespace graphplace::report {

struct NodeRow {
  std::string_view name, op;
  DeviceId device;
};

void write_nodes(NodeId count, const std::function<NodeRow(NodeId)>& row_of, JsonWriter& json);
// What `explain` says of every node, and how to run it.
void write_answers(const Report& report, JsonWriter& json);
void write_diff_data(const Report& report, JsonWriter& json);

void write_size(std::string_view key, const std::optional<Size>& size, JsonWriter& json);
// A list of the section's lines and tables.
void write_blocks(const Section& section, JsonWriter& json);
void write_blocks(const Section& section, const std::function<std::string(std::string_view)>& shown,
                  JsonWriter& json);

// The element that holds the JSON: as it is, or if that is large gzipped.
std::string data_element(std::string_view json);

}  // namespace graphplace::report
