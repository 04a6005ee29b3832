#include <fmt/core.h>

#include <map>

#include "base/quantities.h"
#include "base/text.h"
#include "report/sections.h"

namespace graphplace::report {
namespace {

using replay::Family;

std::string dims_text(const replay::Dims& dims) {
  std::string text;
  for (int i = 0; i < dims.rank; ++i) text += fmt::format("{}{}", i > 0 ? "x" : "", dims.size[i]);
  return text;
}

std::string image_text(const replay::Image& image) {
  const int64_t n = image.batch, c = image.in_channels, h = image.height.input,
                w = image.width.input;
  return dims_text(image.channels_first ? replay::Dims{4, {n, c, h, w}}
                                        : replay::Dims{4, {n, h, w, c}});
}

std::string window_text(const replay::Image& image) {
  const auto both = [&](int64_t replay::Axis::*field, std::string_view label) -> std::string {
    const int64_t down = image.height.*field, across = image.width.*field;
    if (down != across) return fmt::format(" {}{}x{}", label, down, across);
    return down == 1 ? "" : fmt::format(" {}{}", label, down);
  };
  return fmt::format("{} k{}x{}{}{}", image_text(image), image.height.window, image.width.window,
                     both(&replay::Axis::stride, "s"), both(&replay::Axis::dilation, "d"));
}

std::string rate_text(const replay::Workload& workload) {
  const double amount = static_cast<double>(workload.cost.flops.value_or(workload.cost.bytes));
  const double rate = amount / workload.measurement.median_seconds / 1e9;
  return fmt::format("{:.{}f} {}", rate, rate < 1 ? 3 : 1,
                     workload.cost.flops ? "GFLOP/s" : "GB/s   ");
}

}  // namespace

std::string kernel_size(const replay::Kernel& kernel) {
  switch (kernel.family) {
    case Family::matmul: {
      const replay::Matmul& product = kernel.matmul;
      return fmt::format("{}m{} k{} n{}{}{}",
                         product.batch > 1 ? fmt::format("{}x ", product.batch) : "", product.m,
                         product.k, product.n, product.transpose_a ? " At" : "",
                         product.transpose_b ? " Bt" : "");
    }
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return fmt::format("{} to {}", window_text(kernel.image), kernel.image.out_channels);
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return image_text(kernel.image);
    case Family::pool_forward:
    case Family::pool_backward:
      return window_text(kernel.image);
    case Family::gather:
      return fmt::format("{} of {} rows of {}", kernel.gather.indices, kernel.gather.rows,
                         kernel.gather.outer * kernel.gather.width);
    case Family::top_k:
      return fmt::format("{}x{} top {}", kernel.top_k.rows, kernel.top_k.columns, kernel.top_k.k);
    case Family::add_n:
      return fmt::format("{} of {}", kernel.add_n.inputs, kernel.add_n.elements);
    case Family::elementwise: {
      const replay::Elementwise& operands = kernel.elementwise;
      const bool broadcasts = operands.b.rank > 0 && operands.b != operands.a;
      return dims_text(operands.a) + (broadcasts ? " with " + dims_text(operands.b) : "");
    }
    case Family::update:
      return std::to_string(kernel.update.elements);
  }
  return {};
}

Section kernel_section(const Report& report) {
  const replay::Replay& replay = *report.replay;
  Section section{"Kernels",
                  {fmt::format("Costliest kernels of '{}' on {} ({})", replay.step->name,
                               replay.backend, replay.hardware)}};
  Table table{.titles = {"Op", "Size", ">Calls", ">Per call", ">Rate   ", "Result"}};
  for (const replay::Workload& workload : replay.kernels) {
    const bool verified = workload.measurement.outcome == replay::Outcome::verified;
    table.rows.push_back({std::string(workload.op), kernel_size(workload.kernel),
                          format_count(static_cast<int64_t>(workload.nodes.size())),
                          verified ? format_seconds(workload.measurement.median_seconds) : "-",
                          verified ? rate_text(workload) : "-", verified ? "verified" : "WRONG"});
  }
  if (table.rows.empty()) {
    section.blocks.emplace_back("None could be replayed.");
  } else {
    section.blocks.emplace_back(std::move(table));
    if (replay.share) {
      section.blocks.emplace_back(
          fmt::format("These are {:.0f}% of the step's estimated cost.", 100 * *replay.share));
    }
  }
  if (!replay.fallback_reason.empty()) {
    section.blocks.emplace_back(fmt::format("Fell back to the CPU: {}.", replay.fallback_reason));
  }
  return section;
}

Section skipped_section(const Report& report) {
  struct Row {
    int64_t nodes = 0;
    std::vector<std::string> ops;
  };
  std::map<std::string_view, Row> by_reason;
  for (const replay::Skipped& entry : report.replay->skipped) {
    Row& row = by_reason[entry.reason];
    row.nodes += static_cast<int64_t>(entry.nodes.size());
    row.ops.emplace_back(entry.op);
  }
  if (by_reason.empty()) return {};
  Table table{.titles = {"Skipped because", ">Nodes", "Ops"}, .terminal_rows = kTerminalRows};
  for (const auto& [reason, row] : by_reason) {
    table.rows.push_back({std::string(reason), format_count(row.nodes), listed(row.ops)});
  }
  return {"Not replayed", {table}};
}

}  // namespace graphplace::report
