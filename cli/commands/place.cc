#include "base/error.h"
#include "command.h"
#include "graph_output.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_place(Pipeline& pipeline, const Options& options) {
  pipeline.report().command = report::Command::place;
  refuse_standard_output("-o", options.output);
  if (options.output) pipeline.protect_inputs_from(*options.output);
  pipeline.apply_plan();
  if (!options.requested) pipeline.place();
  if (!options.output) return;
  write_graph_output(pipeline, options, *options.output,
                     [&](Encoding encoding, const std::string& name, const ByteSink& sink) {
                       pipeline.write_graph(encoding, name, sink);
                     });
}

}  // namespace

Flag encoding_flag() {
  return {"--encoding", "binary|text|json", "Of the graph that is written",
          Flag::Choice{&Options::encoding, "binary text json"}};
}

Flag depth_flag() {
  return {"--depth", "N", "With --format dot, one box for each name scope of this depth",
          Flag::Count{&Options::depth, 1, INT32_MAX}};
}

Command place_command() {
  return {"place",
          "Where does each node run?",
          "  graphplace place model.meta --gpus 2 --soft --nodes\n"
          "  graphplace place model.pb --plan plan.json --cluster cluster.json -o placed.pb\n"
          "  graphplace place model.pb --plan plan.json --requested --format json",
          {{"-o,--output", "FILE",
            "Write the placed graph: .json, .pbtxt, binary, .gz, or a SavedModel's folder",
            &Options::output},
           encoding_flag(),
           {"--requested", "", "Stop after the plan, and show each node's request",
            &Options::requested},
           {"--nodes", "", "List each node, with the reason for its device", &Options::list_nodes},
           depth_flag()},
          run_place,
          "csv dot"};
}

}  // namespace graphplace::cli
