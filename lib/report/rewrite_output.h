#pragma once

#include <string>

#include "report/report.h"

// What a report says of a graph that its plan has rewritten.
namespace graphplace::report {

// "2 clones, each with 32 of a batch of 64". Empty without a deployment.
std::string deployment_line(const Report& report);
// The field "deployment", if there is one.
void write_deployment(const Report& report, JsonWriter& json);

// Empty for a node that the rewrite has kept.
std::string derivation_line(const Model& model, NodeId node);
// The fields "derived", "original" and "clone", where they apply.
void write_derivation(const Model& model, NodeId node, JsonWriter& json);

}  // namespace graphplace::report
