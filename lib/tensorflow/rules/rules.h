#pragma once

#include "analysis/check/rule_context.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf::rules {

using namespace check;

BuiltInRules built_in_rules();

// What the placer warns of when soft placement lets a request or a colocation give way.
inline constexpr std::string_view kSoftPlacementCodes = "request_dropped colocation_ignored";

inline constexpr std::string_view kInvalidNodeCodes =
    "missing_attribute wrong_dtype wrong_output_index function_mismatch shape_mismatch "
    "wrong_input_count invalid_name control_input_first";

// XLA brings its own code for such a node of `subject.placed`, whatever kernels its op has.
inline bool is_compiled(const CheckInput& subject, NodeId node) {
  return is_left_to_xla(subject.graph().attrs(subject.as_placed(node)));
}

// request_rules.cc
void judge_soft_placement(RuleContext& context);
void judge_overridden_requests(RuleContext& context);
void judge_host_ops(RuleContext& context);
void judge_kernels(RuleContext& context);

// work_rules.cc
void judge_work_on_cpu(RuleContext& context);
void judge_work_on_one_gpu(RuleContext& context);

// variable_rules.cc
void judge_variables(RuleContext& context);

// serving_rules.cc
void judge_tables(RuleContext& context);
void judge_restored_variables(RuleContext& context);
void judge_callbacks(RuleContext& context);

// import_rules.cc
void judge_nodes(RuleContext& context);
void judge_dangling_colocations(RuleContext& context);

// file_rules.cc
void judge_ops(RuleContext& context);
void judge_attributes(RuleContext& context);
void judge_functions(RuleContext& context);
void judge_file_size(RuleContext& context);

}  // namespace graphplace::tf::rules
