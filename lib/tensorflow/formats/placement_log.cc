// Reads what log_device_placement prints, among whatever else the job printed.
#include <algorithm>

#include "base/text.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/formats/run_logs.h"

namespace graphplace::tf {
namespace {

using diff::parse_whole_device;
using diff::PlacementSnapshot;

struct Line {
  std::string_view name, op;
  DeviceSpec device;
};

// As a terminal's reader sees it: colours are dropped, and a progress bar ends its own line.
std::string plain_lines(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\x1b[")) {
      at = std::min(text.find_first_not_of("0123456789;?", at + 2), text.size());
    } else {
      plain += text[at] == '\r' || text[at] == '\b' ? '\n' : text[at];
    }
  }
  return plain;
}

std::string_view last_word(std::string_view text) {
  return text.substr(text.find_last_of(" \t]") + 1);
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// After any prefix: "NAME: (OP): DEVICE". Older releases leave out the second colon, or the op.
std::optional<Line> parse_line(std::string_view text) {
  const size_t start = text.rfind("/job:");
  if (start == std::string_view::npos) return std::nullopt;
  const auto device =
      parse_whole_device(text.substr(start, text.find_last_not_of(" \t") + 1 - start));
  if (!device) return std::nullopt;
  Line line{.device = *device};
  text = text.substr(0, start);
  if (take_suffix(text, "): ") || take_suffix(text, ")")) {
    const size_t opening = text.rfind(": (");
    if (opening == std::string_view::npos) return std::nullopt;
    line.op = text.substr(opening + 3);
    line.name = last_word(text.substr(0, opening));
  } else if (take_suffix(text, ": ")) {
    line.name = last_word(text);
    // Without an op, only its place in the line tells it from a job's own "device: /job:...".
    if (text != line.name && !text.substr(0, text.size() - line.name.size()).ends_with("] "))
      return std::nullopt;
  }
  return line.name.empty() ? std::nullopt : std::optional(line);
}

bool is_function_boundary(const Line& line) {
  return is_one_of(line.op, "_Arg _DeviceArg _DeviceRetval _Retval");
}

// Eager mode wraps each op in a function of its own, with one node that is named after the op.
bool is_eager(const std::vector<Line>& lines, size_t index) {
  const bool is_first = index == 0, is_last = index + 1 == lines.size();
  return lines[index].name == lines[index].op && !(is_first && is_last) &&
         (is_first || is_function_boundary(lines[index - 1])) &&
         (is_last || is_function_boundary(lines[index + 1]));
}

}  // namespace

std::optional<PlacementSnapshot> snapshot_of_log(std::string_view text, const std::string& file) {
  if (text.find("/job:") == std::string_view::npos) return std::nullopt;
  PlacementSnapshot snapshot(PlacementSnapshot::Kind::log, file, framework());
  std::vector<Line> lines;
  const std::string log = plain_lines(text);
  for (const std::string_view each : split(log, '\n')) {
    // "Device mapping:" lists each GPU, even one that gets no node.
    if (const size_t arrow = each.find(" -> device: "); arrow != std::string_view::npos) {
      const auto device = parse_whole_device(last_word(each.substr(0, arrow)));
      if (device && (*device)[DeviceSpec::kType] == DeviceSpec::kGpu) snapshot.add_device(*device);
    } else if (const auto line = parse_line(each)) {
      // Each goes to both standard output and standard error.
      if (lines.empty() || lines.back().name != line->name) lines.push_back(*line);
    }
  }
  const bool names_ops =
      std::ranges::any_of(lines, [](const Line& line) { return !line.op.empty(); });
  for (size_t index = 0; index < lines.size(); ++index) {
    const Line& line = lines[index];
    if (line.op.ends_with("Arg") && is_function_boundary(line))
      snapshot.arguments.emplace(line.name);
    if ((names_ops && line.op.empty()) || is_function_boundary(line) || is_eager(lines, index))
      continue;
    // Nodes are printed again whenever the graph grows.
    if (snapshot.names.find(line.name) != kNoNode) continue;
    PlacementSnapshot::Node& node = *snapshot.add_node(snapshot.keep(line.name), line.op);
    node.device = snapshot.add_device(line.device);
    const std::string plain = diff::unnumbered(line.name);
    node.is_helper = plain.ends_with("/_") || line.name.starts_with("FakeSink");
    node.is_inlined = node.is_helper || plain != line.name;
  }
  if (snapshot.size() == 0) return std::nullopt;
  snapshot.list_variables_by_op();
  return snapshot;
}

}  // namespace graphplace::tf
