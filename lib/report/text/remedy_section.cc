// What to do when a step does not fit.

#include <fmt/core.h>

#include "base/text.h"
#include "report/text/sections.h"

namespace graphplace::report {

std::string remedy_words(const Report& report, const optimize::MemoryRemedy& remedy) {
  using Kind = optimize::MemoryRemedy::Kind;
  if (remedy.kind == Kind::batch)
    return fmt::format("use a batch of {}", format_count(remedy.count));
  if (remedy.kind == Kind::xla_on) return "compile with XLA: jit_compile=True, and --xla here";
  if (remedy.kind == Kind::xla_off) return "run without XLA: jit_compile=False";
  if (remedy.kind == Kind::recompute)
    return fmt::format("recompute {}, with tf.recompute_grad",
                       counted(std::ssize(remedy.tensors), "tensor"));
  return report.placer->cluster.jobs()[0].name == kOneHost
             ? fmt::format("split the model: run optimize with --gpus {}", remedy.count)
             : fmt::format("split the model: run optimize with {} GPUs a task", remedy.count);
}

Section remedy_section(const Report& report) {
  if (report.remedies == nullptr || report.remedies->ranked.empty()) return {};
  Table table{.titles = {">Saves", ">Needed", "Verdict", "Change"}};
  Table tensors{.titles = {">Size", "Tensors to recompute"}, .terminal_rows = 3};
  for (const optimize::MemoryRemedy& remedy : report.remedies->ranked) {
    table.rows.push_back({format_bytes(remedy.saved_bytes), format_bytes(remedy.needed_bytes),
                          std::string(verdict_words(remedy.verdict)),
                          remedy_words(report, remedy)});
    for (const LiveTensor& live : remedy.tensors)
      tensors.rows.push_back(
          {format_bytes(live.bytes), tensor_name(report.shaped->graph(), live.tensor)});
  }
  Section section{"What would help",
                  {fmt::format("What would make room on {}, each alone",
                               report.placer->cluster.short_name(report.remedies->device)),
                   std::move(table)}};
  if (!tensors.rows.empty()) section.add(std::move(tensors));
  return section;
}

}  // namespace graphplace::report
