#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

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
void write_blocks(const Section& section, const std::function<std::string(std::string_view)>& shown,
                  JsonWriter& json);

// What the charts of an audit are drawn from; data.js describes it.
void write_audit_data(const Report& report, JsonWriter& json);

// Whether the step gets charts. A file may have hundreds of signatures.
bool is_offered(const MemoryAudit& audit, size_t step);

}  // namespace graphplace::report
