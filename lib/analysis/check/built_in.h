#pragma once

#include <span>
#include <string_view>

#include "analysis/check/inquiry.h"

namespace graphplace::check {

// What the placer warns of when soft placement lets a request or a colocation give way.
inline constexpr std::string_view kSoftPlacementCodes = "request_dropped colocation_ignored";

inline constexpr std::string_view kInvalidNodeCodes =
    "missing_attribute wrong_dtype wrong_output_index function_mismatch shape_mismatch "
    "wrong_input_count invalid_name control_input_first";

struct BuiltIn {
  std::string_view id;
  Severity severity;
  std::string_view summary;
  void (*judge)(Inquiry&) = nullptr;
  // The errors and warnings that it answers for. Without `judge`, they are its findings.
  std::string_view codes;
  std::string_view keys;       // Its own settings.
  bool is_about_nodes = true;  // Otherwise a finding's nodes are only examples.
};

std::span<const BuiltIn> built_in_rules();
const BuiltIn* find_built_in(std::string_view id);

// request_rules.cc
void judge_soft_placement(Inquiry& inquiry);
void judge_overridden_requests(Inquiry& inquiry);
void judge_host_ops(Inquiry& inquiry);
void judge_kernels(Inquiry& inquiry);

// work_rules.cc
void judge_work_on_cpu(Inquiry& inquiry);
void judge_work_on_one_gpu(Inquiry& inquiry);

// traffic_rules.cc
void judge_round_trips(Inquiry& inquiry);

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

}  // namespace graphplace::check
