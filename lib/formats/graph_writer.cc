#include "formats/graph_writer.h"

#include <utility>

#include "formats/transcode.h"

namespace graphplace {
namespace {

constexpr std::string_view kClassAttr = "_class";

std::string encode_classes(const std::vector<std::string>& classes) {
  if (classes.empty()) return {};
  std::string list;
  for (const std::string& entry : classes) list += wire::encode_bytes(Attr::kString, entry);
  return wire::encode_bytes(
      node_field::kAttr,
      wire::encode_bytes(node_field::kKey, kClassAttr) +
          wire::encode_bytes(node_field::kValue, wire::encode_bytes(Attr::kList, list)));
}

bool is_replaced(const wire::Field& field, const NodeEdit& edit) {
  if (field.is_bytes(node_field::kDevice)) return edit.device.has_value();
  return edit.classes && field.is_bytes(node_field::kAttr) &&
         wire::bytes_field(field.bytes, node_field::kKey) == kClassAttr;
}

// Hands out views of the input, so weights are never copied.
void write_node(std::string_view node, const NodeEdit& edit, const ByteSink& sink) {
  std::string added;
  if (edit.device && !edit.device->empty()) {
    added = wire::encode_bytes(node_field::kDevice, *edit.device);
  }
  if (edit.classes) added += encode_classes(*edit.classes);
  size_t size = node.size() + added.size();
  for (const wire::Field& field : wire::Fields(node)) {
    if (is_replaced(field, edit)) size -= field.raw.size();
  }

  sink(wire::bytes_header(kNodeField, size));
  for (const wire::Field& field : wire::Fields(node)) {
    // In field order, as protobuf itself would write it.
    if (field.number >= node_field::kDevice && !added.empty()) sink(std::exchange(added, {}));
    if (!is_replaced(field, edit)) sink(field.raw);
  }
  sink(added);
}

void write_graph_def(std::string_view graph_def, const Editor& edit, const ByteSink& sink) {
  NodeId node = 0;
  for (const wire::Field& field : wire::Fields(graph_def)) {
    if (field.is_bytes(kNodeField)) {
      write_node(field.bytes, edit(node++), sink);
    } else {
      sink(field.raw);
    }
  }
}

void write_container(const GraphFile& file, const Editor& edit, const ByteSink& sink) {
  // Each enclosing message starts with its length, so measure the graph before writing it.
  size_t size = 0;
  if (!file.nesting.empty()) {
    write_graph_def(file.graph_def(), edit, [&](std::string_view bytes) { size += bytes.size(); });
  }
  std::string before, after;
  for (size_t depth = file.nesting.size(); depth-- > 0;) {
    const std::string_view outer = depth == 0 ? file.encoded.view() : file.nesting[depth - 1].bytes;
    const std::string_view inner = file.nesting[depth].raw;
    const size_t start = inner.data() - outer.data();
    before.insert(0, wire::bytes_header(kInnerContainerField, before.size() + size + after.size()));
    before.insert(0, outer.substr(0, start));
    after.append(outer.substr(start + inner.size()));
  }
  sink(before);
  write_graph_def(file.graph_def(), edit, sink);
  sink(after);
}

}  // namespace

void write_graph(const GraphFile& file, const Editor& edit, Encoding encoding,
                 const std::string& output, const ByteSink& sink) {
  if (encoding == Encoding::binary) return write_container(file, edit, sink);
  std::string encoded;
  write_container(file, edit, [&](std::string_view bytes) { encoded += bytes; });
  sink(from_wire(encoded, {file.format.container, encoding}, output));
}

}  // namespace graphplace
