#pragma once

#include "audit/stages.h"
#include "graphplace/audit.h"
#include "report/report.h"

// Which results each command shows, and the diagnostics of the stages behind them. A report views
// its audit.
namespace graphplace {

report::Report inspect_report(Audit& audit);
report::Report convert_report(Audit& audit);
// As far as the plan goes, before the placer.
report::Report requests_report(Audit& audit);
report::Report place_report(Audit& audit);
report::Report explain_report(Audit& audit, const std::string& node,
                              const std::optional<DeviceSpec>& to);
report::Report variables_report(Audit& audit);
report::Report shapes_report(Audit& audit);
report::Report memory_report(Audit& audit);
report::Report check_report(Audit& audit);
report::Report simulate_report(Audit& audit);
report::Report optimize_report(Audit& audit);
report::Report replay_report(Audit& audit);
// What a diff's page draws of a side that is placed.
report::Report side_report(Stages& stages);
report::Report audit_report(Audit& audit, bool with_replay);

}  // namespace graphplace
