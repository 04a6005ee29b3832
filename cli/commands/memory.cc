#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_memory(Pipeline& pipeline, const Options& options) {
  pipeline.report().command = report::Command::memory;
  if (options.gpu) pipeline.expect_batch_search();
  pipeline.apply_plan();
  const bool placed = pipeline.place();
  pipeline.find_steps();
  if (options.gpu) pipeline.choose_cards(placed);
  if (placed && options.max_batch) pipeline.find_max_batch();
  pipeline.infer_shapes(SIZE_MAX);
  pipeline.audit_memory(placed);
  if (placed && options.gpu) pipeline.judge_cards();
}

}  // namespace

std::vector<Flag> memory_flags() {
  constexpr int64_t kMostRequests = 1'000'000;
  return {
      {"--budget", "[DEVICE=]SIZE",
       "The whole size of a device or a type, as in GPU=16GiB. Repeatable", &Options::budgets},
      {"--size", "NODE=BYTES", "What a table, queue, iterator or string tensor holds. Repeatable",
       &Options::sizes},
      {"--replicate", "JOB", "Count the step once for each task of the job", &Options::replicate},
      {"--concurrency", "N", "Count N requests in flight",
       Flag::Count{&Options::concurrency, 1, kMostRequests}},
      {"--reserve", "SIZE", "What the runtime keeps of each GPU; 0 for a budget that is net",
       &Options::reserve},
  };
}

Command memory_command() {
  std::vector<Flag> flags = memory_flags();
  flags.insert(flags.begin() + 1,
               {{"--max-batch", "", "Find the largest batch that fits", &Options::max_batch},
                {"--gpu", "t4,a100-40gb", "A verdict and the largest batch for each of these cards",
                 &Options::gpu}});
  return {"memory", "How much memory does each device need, and does it fit?",
          "  graphplace memory model.meta --gpus 1 --soft --gpu t4 --batch 64\n"
          "  graphplace memory model.meta --gpus 1 --soft --budget GPU=16GiB --max-batch\n"
          "  graphplace memory model.meta --gpus 1 --soft --batch 64 --gpu t4,a100-40gb\n"
          "  graphplace memory model.meta --cluster cluster.json --plan plan.json --batch 64 "
          "--replicate worker",
          flags, run_memory};
}

}  // namespace graphplace::cli
