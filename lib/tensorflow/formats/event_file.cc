// Reads TensorBoard's event files.
#include "tensorflow/formats/run_logs.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include "base/wire.h"
#include "graphplace/error.h"

namespace graphplace::tf {
namespace {

// A record is its length, the length's checksum, the data and the data's checksum.
constexpr size_t kHeader = 12, kFooter = 4;

uint32_t checksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    constexpr uint32_t kCastagnoli = 0x82f63b78;
    std::array<uint32_t, 256> table{};
    for (uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = (table[i] >> 1) ^ ((table[i] & 1) * kCastagnoli);
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const char byte : bytes)
    crc = (crc >> 8) ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  constexpr uint32_t kMask = 0xa282ead8;
  return std::rotr(~crc, 15) + kMask;
}

template <class Number>
Number number_at(const char* bytes) {
  Number number = 0;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

// What tf.summary.trace_export logs: a RunMetadata, inside a string tensor.
LoggedGraph traced_graph(std::string_view summary) {
  enum : uint32_t { kValue = 1, kTensor = 8, kMetadata = 9, kPluginData = 1, kPluginName = 1 };
  constexpr uint32_t kStringValue = 8;
  for (const std::string_view value : wire::all_bytes(summary, kValue)) {
    const auto plugin = wire::bytes_field(wire::bytes_field(value, kMetadata), kPluginData);
    if (!wire::bytes_field(plugin, kPluginName).starts_with("graph_run_metadata")) continue;
    const auto run = wire::bytes_field(wire::bytes_field(value, kTensor), kStringValue);
    if (has_traced_functions(run)) return {Container::graph_def, run, true};
  }
  return {};
}

LoggedGraph graph_in(std::string_view event) {
  enum : uint32_t { kGraphDef = 4, kSummary = 5, kMetaGraph = 9 };
  try {
    for (const wire::Field& field : wire::Fields(event)) {
      if (field.is_bytes(kGraphDef)) return {Container::graph_def, field.bytes};
      if (field.is_bytes(kMetaGraph)) return {Container::meta_graph, field.bytes};
      if (field.is_bytes(kSummary)) return traced_graph(field.bytes);
    }
  } catch (const Damaged&) {
    return {};  // A data set's records may be anything.
  }
  return {};
}

// Takes the first record off `unread`; nothing if it does not start with a whole one.
std::optional<std::string_view> take_record(std::string_view& unread) {
  if (!is_record_file(unread) || unread.size() < kHeader + kFooter) return std::nullopt;
  const auto length = number_at<uint64_t>(unread.data());
  if (length > unread.size() - kHeader - kFooter) return std::nullopt;
  const std::string_view record = unread.substr(kHeader, length);
  unread.remove_prefix(kHeader + length + kFooter);
  return record;
}

struct Search {
  LoggedGraph graph;
  std::string_view record;  // That holds it.
  std::string_view unread;
};

Search search(std::string_view content) {
  Search found{.unread = content};
  while (const auto record = take_record(found.unread)) {
    if (const LoggedGraph graph = graph_in(*record); !graph.encoded.empty())
      found = {graph, *record, found.unread};
  }
  return found;
}

}  // namespace

bool is_record_file(std::string_view content) {
  return content.size() >= kHeader &&
         checksum(content.substr(0, 8)) == number_at<uint32_t>(content.data() + 8);
}

LoggedGraph find_logged_graph(std::string_view content, const std::string& file) {
  const auto [graph, record, unread] = search(content);
  const auto damaged = [&](std::string_view at) {
    return Error(fmt::format("{}, byte {}", file, at.data() - content.data()),
                 "this event file is truncated or damaged", "copy the file again");
  };
  if (record.empty() && !unread.empty()) throw damaged(unread);
  if (record.empty()) {
    throw Error(file, "this event or TFRecord file holds no graph",
                "name the run's first event file or its folder; Keras logs only layers, so export "
                "a SavedModel from it");
  }
  if (checksum(record) != number_at<uint32_t>(record.data() + record.size())) throw damaged(record);
  return graph;
}

std::string_view find_logged_run(std::string_view content) {
  enum : uint32_t { kTaggedRun = 8, kRunMetadata = 2 };
  std::string_view last;
  while (const auto record = take_record(content)) {
    const std::string_view tagged = wire::bytes_field(*record, kTaggedRun);
    if (!tagged.empty()) last = wire::bytes_field(tagged, kRunMetadata);
  }
  return last;
}

bool holds_a_graph(std::string_view content) { return !search(content).record.empty(); }

}  // namespace graphplace::tf
