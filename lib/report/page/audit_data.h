#pragma once

#include <vector>

#include "report/report.h"

namespace graphplace::report {

// What the charts of an audit are drawn from; data.js describes it.
void write_audit_data(const Report& report, JsonWriter& json);

// Whether the step gets charts. A file may have hundreds of signatures.
bool is_offered(const MemoryAudit& audit, size_t step);

}  // namespace graphplace::report
