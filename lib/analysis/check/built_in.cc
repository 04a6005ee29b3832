// The table of rules, and those that restate what an earlier stage found.
#include "analysis/check/built_in.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::check {
namespace {

constexpr std::string_view kBudgetCodes = "does_not_fit size_overflow unknown_verdict";

bool has_memory(Inquiry& inquiry) {
  if (inquiry.subject.memory == nullptr) inquiry.skip("the graph has errors");
  return inquiry.subject.memory != nullptr;
}

void judge_budget(Inquiry& inquiry) {
  if (!has_memory(inquiry)) return;
  const MemoryAudit& memory = *inquiry.subject.memory;
  if (!memory.verdict)
    return inquiry.skip("no capacity is given (--gpu t4, or --budget GPU=16GiB)");
  std::vector<std::string> names;
  names.reserve(memory.not_judged.size());
  for (const DeviceId device : memory.not_judged)
    names.push_back(inquiry.subject.input.cluster.short_name(device));
  if (!names.empty()) inquiry.run.gap = "no capacity is given for " + listed(names);
  adopt(inquiry, kBudgetCodes);
}

void judge_balance(Inquiry& inquiry) {
  if (has_memory(inquiry)) adopt(inquiry, "ps_imbalance");
}

constexpr Severity kError = Severity::error, kWarning = Severity::warning;

// A warning that the answer may not be the one asked for. Its code is the rule's id.
constexpr BuiltIn doubt(std::string_view code, std::string_view summary,
                        Severity severity = kWarning) {
  return {.id = code, .severity = severity, .summary = summary, .codes = code};
}

constexpr BuiltIn kRules[] = {
    {.id = "cannot_be_placed",
     .severity = kError,
     .summary = "TensorFlow's placer would refuse the graph",
     .codes = "no_kernel no_kernel_on_device no_such_device colocation_conflict "
              "reference_conflict malformed_device"},
    {"invalid_node", kError, "TensorFlow will not import or run a node as it is written",
     judge_nodes, kInvalidNodeCodes},
    {"needs_soft_placement", kWarning, "The graph places only with allow_soft_placement",
     judge_soft_placement, kSoftPlacementCodes},
    {"over_budget", kError, "A step does not fit a device's budget, or may not", judge_budget,
     kBudgetCodes, "", false},
    {"heavy_work_on_cpu", kWarning, "Heavy work fell to the CPU beside a GPU", judge_work_on_cpu,
     "", "min_share"},
    {"one_gpu_by_default", kWarning, "Heavy work landed on one GPU by default, while others idle",
     judge_work_on_one_gpu, "", "min_share"},
    {"request_overridden", kWarning, "A reference edge silently overrides a request",
     judge_overridden_requests},
    {"summary_or_saver_on_gpu", kWarning, "A summary or saver op is requested on a GPU",
     judge_host_ops},
    {"ps_imbalance", kWarning, "One parameter server holds much more than the others",
     judge_balance, "ps_imbalance", "", false},
    {"round_trip", kWarning, "A large tensor crosses to another device and comes back",
     judge_round_trips, "", "min_bytes"},
    {"kernel_refuses", kError, "A node places, but its kernel will refuse its attributes",
     judge_kernels},
    {"unknown_op", kError, "The release lacks an op", judge_ops, "unknown_op"},
    {"unknown_attribute", kError, "The release lacks an attribute, or its value", judge_attributes},
    {"missing_function", kError, "A node names a function that the file lacks", judge_functions,
     "missing_function"},
    {"dangling_colocation", kError, "A node is colocated with one that does not exist",
     judge_dangling_colocations, "dangling_colocation"},
    {"uninitialized_variable", kWarning, "Nothing sets a variable, or the init op leaves it out",
     judge_variables, "uninitialized_variable"},
    {"table_not_initialized", kError, "A signature looks into a table that loading leaves empty",
     judge_tables},
    {"variable_not_restored", kError, "A signature reads a variable that loading does not set",
     judge_restored_variables},
    {"python_callback", kError, "A signature calls Python code", judge_callbacks},
    {"large_file", kError, "The graph nears protobuf's limit of 2 GB", judge_file_size, "",
     "min_bytes", false},
    doubt("matches_nothing", "A rule of the plan selects no node"),
    doubt("changes_nothing", "A rule of the plan has no effect"),
    doubt("ps_ops_miss_variables", "A replica setter sends variables to the worker"),
    doubt("unweighed_variables", "A scope balances variables whose sizes are unknown"),
    doubt("request_dropped_in_function",
          "A function's body does not get the device that it requests"),
    doubt("clones_pinned", "The file's requests send every clone to one GPU"),
    doubt("not_cloned", "A node mixes examples, and so runs once for all clones"),
    doubt("not_split", "A placeholder of unknown rank is taken for a scalar"),
    doubt("assumed_cluster", "No cluster is given, so one is assumed"),
    doubt("one_task_of_job", "A step is counted for one task of a job that has several"),
    doubt("batch_unused", "--batch changes nothing"),
    doubt("batch_differs", "--batch is not the batch that a dataset or a default states"),
    doubt("several_meta_graphs", "Only the first of several MetaGraphs is checked"),
    doubt("tags_unused", "--tags has nothing to choose"),
    doubt("repeated_key", "A text graph gives one key twice"),
    doubt("assumed_type", "A type that the JSON leaves out is guessed"),
    doubt("little_room", "A GPU's peak leaves its libraries little workspace"),
    doubt("unknown_input_shape", "An input's shape is open", Severity::note),
    doubt("no_shape_rule", "The shapes of an op's outputs are unknown", Severity::note),
    doubt("no_training", "The verdict counts no gradients, as no entry point trains",
          Severity::note),
};

}  // namespace

std::span<const BuiltIn> built_in_rules() { return kRules; }

const BuiltIn* find_built_in(std::string_view id) {
  const auto* found = std::find_if(std::begin(kRules), std::end(kRules),
                                   [&](const BuiltIn& rule) { return rule.id == id; });
  return found == std::end(kRules) ? nullptr : found;
}

bool has_rule_for(std::string_view code) {
  return std::any_of(std::begin(kRules), std::end(kRules),
                     [&](const BuiltIn& rule) { return is_one_of(code, rule.codes); });
}

}  // namespace graphplace::check
