#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check/check.h"
#include "check/rules.h"
#include "check/subject.h"

namespace graphplace::check {

struct Words {
  std::string message, fix;
  // For a case that is milder than its rule. A severity in the rules file goes before it.
  Severity at_most = Severity::error;
};

// One rule at work: what it reads, and what it has found.
class Inquiry {
 public:
  Inquiry(const Subject& of, const Settings& with, RuleRun& into);

  bool ignores(std::string_view node) const;

  // Adds the node to the finding about `topic`, unless it is ignored. `word` is asked for the
  // first.
  void add(const std::string& topic, std::string_view node, const std::function<Words()>& word);
  void add(Finding finding, Severity at_most = Severity::error);
  void skip(std::string why);

  const Subject& subject;
  const Settings& settings;
  RuleRun& run;
  std::vector<Finding> findings;

 private:
  std::vector<bool> ignored_;  // Empty for none.
  std::map<std::string, size_t> index_of_topic_;
};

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

// Make a finding of one error or warning, or of each with one of these codes.
void adopt(Inquiry& inquiry, const Diagnostic& entry, bool is_warning);
void adopt(Inquiry& inquiry, std::string_view codes);

// request_rules.cc
void judge_soft_placement(Inquiry& inquiry);
void judge_overridden_requests(Inquiry& inquiry);
void judge_host_ops(Inquiry& inquiry);
void judge_kernels(Inquiry& inquiry);
void judge_requirement(Inquiry& inquiry, const Requirement& rule);

// work_rules.cc
void judge_work_on_cpu(Inquiry& inquiry);
void judge_work_on_one_gpu(Inquiry& inquiry);

// traffic_rules.cc
void judge_round_trips(Inquiry& inquiry);

// variable_rules.cc
void judge_variables(Inquiry& inquiry);

// file_rules.cc
void judge_ops(Inquiry& inquiry);
void judge_attributes(Inquiry& inquiry);
void judge_functions(Inquiry& inquiry);
void judge_file_size(Inquiry& inquiry);

}  // namespace graphplace::check
