#include <optional>

#include "base/files/output_file.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "command.h"
#include "progress_bar.h"
#include "replay/engine/module.h"
#include "replay/processor.h"

namespace graphplace::cli {
namespace {

std::string cluster_of_this_machine(const Options& flags) {
  const replay::Backends backends = replay::open_backends(flags.backend, flags.threads);
  ProgressBar bar("Measuring");
  std::string text;
  JsonWriter json([&](std::string_view part) { text += part; });
  json.begin_object();
  json.field("version", 1);
  json.key("hardware").begin_object();
  const auto measure = [&](const std::unique_ptr<replay::Module>& module) {
    if (!module) return std::string();
    const Hardware hardware =
        replay::calibrate(replay::Processor::of(*module),
                          [&](size_t done, size_t all) { bar.show(done, all, module->name()); });
    write_hardware(hardware, json);
    return hardware.name;
  };
  const std::string cpu = measure(backends.cpu), gpu = measure(backends.gpu);
  json.end();
  json.key("jobs").begin_object();
  json.key(kOneHost).begin_object(JsonWriter::Layout::one_line);
  if (!cpu.empty()) json.field("cpu", cpu);
  if (!gpu.empty()) {
    json.field("gpus", 1);
    json.field("gpu", gpu);
  }
  for (int level = 0; level < 3; ++level) json.end();
  return text;
}

ExitStatus run_calibrate(const Arguments& options) {
  std::optional<OutputFile> file;
  if (options.output && *options.output != "-") file.emplace(*options.output);
  const std::string text = cluster_of_this_machine(options);
  if (!file) return print_text(text);
  file->write(text);
  file->commit();
  return print_text("Wrote " + printable(*options.output) + "; pass it with --cluster.\n");
}

}  // namespace

Command calibrate_command() {
  std::vector<Flag> flags = only(replay_flags(), "--backend --threads");
  flags[0].help = "What to measure; auto takes the CPU, and a GPU if there is one";
  flags.insert(flags.begin(),
               {"-o,--output", "FILE", "Where to write the cluster file", &Arguments::output});
  flags.push_back(only(common_flags(), "--config")[0]);
  return {.name = "calibrate",
          .summary = "A cluster file with this machine's own hardware profile",
          .examples =
              "  graphplace calibrate -o here.json\n"
              "  graphplace simulate model.meta --cluster here.json --soft --batch 32",
          .flags = flags,
          .run_alone = run_calibrate,
          .first = {}};
}

}  // namespace graphplace::cli
