#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "analysis/check/rule_context.h"
#include "graph/model.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/catalog/op_registry.h"

namespace graphplace::tf::rules {

using namespace check;

BuiltInRules built_in_rules();

// What the placer warns of when soft placement lets a request or a colocation give way.
inline constexpr std::string_view kSoftPlacementCodes = "request_dropped colocation_ignored";

inline constexpr std::string_view kInvalidNodeCodes =
    "missing_attribute wrong_dtype wrong_output_index function_mismatch shape_mismatch "
    "wrong_input_count invalid_name control_input_first";

inline const Model& model_of(const RuleContext& context) {
  return context.input.placer.typed.model();
}
inline const Catalog& catalog_of(const RuleContext& context) {
  return with_catalog(context.input.placer.typed).catalog();
}

// request_rules.cc
void judge_soft_placement(RuleContext& context);
void judge_overridden_requests(RuleContext& context);
void judge_host_ops(RuleContext& context);
void judge_kernels(RuleContext& context);

// work_rules.cc
void judge_work_on_cpu(RuleContext& context);
void judge_work_on_one_gpu(RuleContext& context);
void judge_trips(RuleContext& context);

// variable_rules.cc
void judge_variables(RuleContext& context);

// serving_rules.cc
void judge_tables(RuleContext& context);
void judge_restored_variables(RuleContext& context);
void judge_callbacks(RuleContext& context);

// xla_rules.cc
void judge_xla_ops(RuleContext& context);
void judge_xla_arguments(RuleContext& context);
void judge_xla_variables(RuleContext& context);
void judge_xla_modules(RuleContext& context);
// Whether the catalog has XLA's kernels. If not, the rule is skipped.
bool lists_xla(RuleContext& context);

// xla_constants.cc
void judge_xla_constants(RuleContext& context);

// xla_control_flow.cc
void judge_xla_control_flow(RuleContext& context);

// import_rules.cc
void judge_nodes(RuleContext& context);
void judge_dangling_colocations(RuleContext& context);

// file_rules.cc
void judge_ops(RuleContext& context);
void judge_attributes(RuleContext& context);
void judge_functions(RuleContext& context);
void judge_file_size(RuleContext& context);

// A node of the graph, or of a function that was not inlined.
struct Site {
  std::string_view op, attrs;
  std::string_view node;      // Of the graph: itself, or the one that leads to the function.
  std::string_view function;  // Empty for a node of the graph.

  OpRegistry::Source source = OpRegistry::Source::none;
  const OpDef* in_catalog = nullptr;

  std::string describe() const;
};

// Every node that TensorFlow could meet. It never looks into a function that nothing names.
void for_each_site(const RuleContext& context, const std::function<void(const Site&)>& visit);

}  // namespace graphplace::tf::rules
