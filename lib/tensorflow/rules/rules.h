#pragma once

#include "analysis/check/built_in.h"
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
inline bool is_compiled(const Subject& subject, NodeId node) {
  return is_left_to_xla(subject.graph().attrs(subject.as_placed(node)));
}

// request_rules.cc
void judge_soft_placement(Inquiry& inquiry);
void judge_overridden_requests(Inquiry& inquiry);
void judge_host_ops(Inquiry& inquiry);
void judge_kernels(Inquiry& inquiry);

// work_rules.cc
void judge_work_on_cpu(Inquiry& inquiry);
void judge_work_on_one_gpu(Inquiry& inquiry);

// variable_rules.cc
void judge_variables(Inquiry& inquiry);

// serving_rules.cc
void judge_tables(Inquiry& inquiry);
void judge_restored_variables(Inquiry& inquiry);
void judge_callbacks(Inquiry& inquiry);

// import_rules.cc
void judge_nodes(Inquiry& inquiry);
void judge_dangling_colocations(Inquiry& inquiry);

// file_rules.cc
void judge_ops(Inquiry& inquiry);
void judge_attributes(Inquiry& inquiry);
void judge_functions(Inquiry& inquiry);
void judge_file_size(Inquiry& inquiry);

}  // namespace graphplace::tf::rules
