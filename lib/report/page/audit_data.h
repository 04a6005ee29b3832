#pragma once

#include <vector>

#include "report/report.h"

namespace graphplace::report {

// What the charts of an audit are drawn from; data.js describes it.
void write_audit_data(const Report& report, JsonWriter& json);

// The one that fares worst, or else the main one.
size_t first_shown_step(const MemoryAudit& audit);
// Whether the step gets charts. A file may have hundreds of signatures.
bool is_offered(const MemoryAudit& audit, size_t step);
// Those closest to their capacity, then the largest.
std::vector<const DeviceMemory*> fullest_first(const StepMemory& step);
Size size_of(const Transfer& transfer);

}  // namespace graphplace::report
