#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/cost/measured_times.h"
#include "base/json/value.h"
#include "graph/cluster.h"
#include "graph/plan/plan.h"
#include "options.h"
#include "tensorflow/catalog/catalog.h"

// What the flags say that a graph is placed with. The readers throw Error.
namespace graphplace::cli {

Catalog read_catalog(const Options& options);
// Nothing if it is to be assumed.
std::optional<Cluster> read_cluster(const Options& options);

// The plan as it was written; nothing if there is none.
std::optional<JsonValue> read_plan_source(const Options& options);
std::optional<MeasuredTimes> read_profile(const Options& options);

// The graph and those flags, as `explain` would take them.
std::vector<std::string> explain_arguments(const Options& options);

}  // namespace graphplace::cli
