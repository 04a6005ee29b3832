// The table of built-in rules.

#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {

namespace {

constexpr Severity kError = Severity::error, kWarning = Severity::warning;

constexpr BuiltIn kRules[] = {
    {.id = "cannot_be_placed",
     .severity = kError,
     .summary = "TensorFlow's placer would refuse the graph",
     .codes = "no_kernel no_kernel_on_device no_such_device colocation_conflict "
              "reference_conflict malformed_device"},
    {"invalid_node", kError, "TensorFlow will not import or run a node as it is written",
     judge_nodes, kInvalidNodeCodes},
    {"needs_soft_placement", kWarning, "The graph can be placed only with allow_soft_placement",
     judge_soft_placement, kSoftPlacementCodes},
    kOverBudget,
    {"heavy_work_on_cpu", kWarning, "Heavy ops run on the CPU although a GPU is available",
     judge_work_on_cpu, "", "min_share"},
    {"one_gpu_by_default", kWarning, "Heavy ops default to one GPU while the others are idle",
     judge_work_on_one_gpu, "", "min_share"},
    {"request_overridden", kWarning, "A reference edge silently overrides a request",
     judge_overridden_requests},
    {"summary_or_saver_on_gpu", kWarning, "A summary or saver op is requested on a GPU",
     judge_host_ops},
    {"ps_imbalance", kWarning, "One parameter server holds much more than the others",
     judge_balance, "ps_imbalance", "", false},
    kRoundTrip.judged_by(judge_trips),
    {"kernel_refuses", kError, "A node can be placed, but its kernel rejects its attributes",
     judge_kernels},
    {"xla_unsupported_op", kError, "XLA has no kernel for a compiled op or its dtype",
     judge_xla_ops},
    {"xla_argument_type", kError, "A compiled call takes or returns a string or a list",
     judge_xla_arguments},
    {"xla_variable_device", kError, "A compiled call uses a variable on another device",
     judge_xla_variables},
    {"xla_not_constant", kError, "A compiled shape, axis or limit is not a compile-time constant",
     judge_xla_constants},
    {"xla_control_flow", kError, "A compiled loop or branch has no fixed shape or length",
     judge_xla_control_flow},
    {"xla_module_platform", kError, "An XlaCallModule was built for another platform",
     judge_xla_modules},
    {"unknown_op", kError, "The TensorFlow release does not have an op", judge_ops, "unknown_op"},
    {"unknown_attribute", kError, "The TensorFlow release does not know an attribute or its value",
     judge_attributes},
    {"missing_function", kError, "A node names a function that the file lacks", judge_functions,
     "missing_function"},
    {"dangling_colocation", kError, "A node is colocated with one that does not exist",
     judge_dangling_colocations, "dangling_colocation"},
    {"uninitialized_variable", kWarning, "A variable is never initialized, or the init op omits it",
     judge_variables, "uninitialized_variable"},
    {"table_not_initialized", kError,
     "A signature reads a lookup table that is not initialized at load", judge_tables},
    {"variable_not_restored", kError, "A signature reads a variable that is not restored at load",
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
    doubt("clones_pinned", "The graph's device requests put every clone on one GPU"),
    doubt("not_cloned", "A node combines examples across the batch, so it is not cloned"),
    doubt("not_split", "A placeholder of unknown rank is taken for a scalar"),
    doubt("assumed_cluster", "No cluster is given, so one is assumed"),
    doubt("one_task_of_job", "A step is counted for one task of a job that has several"),
    doubt("batch_unused", "--batch changes nothing"),
    doubt("batch_differs", "--batch differs from the batch size of a dataset or a default"),
    doubt("several_meta_graphs", "Only the first of several MetaGraphs is checked"),
    doubt("tags_unused", "--tags has no effect, as the input is not a SavedModel"),
    doubt("repeated_key", "A text graph gives one key twice"),
    doubt("assumed_type", "A type that the JSON leaves out is guessed"),
    doubt("little_room", "A GPU's peak leaves little workspace for cuDNN and cuBLAS"),
    doubt("unknown_input_shape", "An input's shape is not fully known", Severity::note),
    doubt("no_shape_rule", "The shapes of an op's outputs are unknown", Severity::note),
    doubt("no_training", "No entry point trains, so gradients are not counted", Severity::note),
};

}  // namespace

BuiltInRules built_in_rules() { return kRules; }

}  // namespace graphplace::tf::rules
