#include "formats/graph_writer.h"

#include <algorithm>
#include <utility>

#include "formats/tfjs.h"
#include "formats/transcode.h"

namespace graphplace {
namespace {

// Everything is handed out as views of the input, so weights are never copied.
using Writer = std::function<void(const ByteSink&)>;

// A message starts with its length, so it is measured before it is written.
void write_message(uint32_t number, const Writer& write, const ByteSink& sink) {
  size_t size = 0;
  write([&](std::string_view bytes) { size += bytes.size(); });
  sink(wire::bytes_header(number, size));
  write(sink);
}

bool is_replaced(const wire::Field& field, const NodeEdit& edit) {
  if (field.is_bytes(node_field::kDevice)) return edit.device.has_value();
  if (!field.is_bytes(node_field::kAttr) || (!edit.classes && edit.attrs.empty())) return false;
  const std::string_view name = wire::bytes_field(field.bytes, node_field::kKey);
  return (edit.classes && name == kClassAttr) || edit.attrs.contains(std::string(name));
}

void write_node(uint32_t number, std::string_view node, const NodeEdit& edit,
                const ByteSink& sink) {
  std::string added;
  if (edit.device && !edit.device->empty())
    added = wire::encode_bytes(node_field::kDevice, *edit.device);
  if (edit.classes && !edit.classes->empty())
    added += encode_attr(kClassAttr, encode_strings(*edit.classes));
  for (const auto& [name, value] : edit.attrs) {
    if (!value.empty()) added += encode_attr(name, value);
  }
  const auto write = [&](const ByteSink& out) {
    std::string_view pending = added;
    for (const wire::Field& field : wire::Fields(node)) {
      // In field order, as protobuf itself would write it.
      if (field.number >= node_field::kDevice && !pending.empty()) out(std::exchange(pending, {}));
      if (edit.op && field.is_bytes(node_field::kOp)) {
        out(wire::encode_bytes(node_field::kOp, *edit.op));
      } else if (!is_replaced(field, edit)) {
        out(field.raw);
      }
    }
    out(pending);
  };
  write_message(number, std::ref(write), sink);
}

void write_function(std::string_view definition, const FunctionEdit& edit, const ByteSink& sink) {
  size_t node = 0;
  for (const wire::Field& field : wire::Fields(definition)) {
    if (field.is_bytes(function_field::kNode)) {
      write_node(field.number, field.bytes, edit.nodes[node++], sink);
    } else if (field.is_bytes(function_field::kSignature)) {
      std::string signature = wire::encode_bytes(function_field::kSignatureName, edit.name);
      for (const wire::Field& part : wire::Fields(field.bytes)) {
        if (!part.is_bytes(function_field::kSignatureName)) signature += part.raw;
      }
      sink(wire::encode_bytes(field.number, signature));
    } else {
      sink(field.raw);
    }
  }
}

// A copy follows its original.
void write_library(std::string_view library, const FunctionLibrary& functions,
                   const std::vector<FunctionEdit>& edits, const ByteSink& sink) {
  std::multimap<const char*, const FunctionEdit*> by_definition;
  for (const FunctionEdit& edit : edits)
    by_definition.emplace(functions.definition(edit.function).data(), &edit);
  for (const wire::Field& field : wire::Fields(library)) {
    const auto [first, last] = by_definition.equal_range(field.bytes.data());
    const auto is_in_place = [&](const auto& entry) {
      return entry.second->name == functions.name(entry.second->function);
    };
    if (std::none_of(first, last, is_in_place)) sink(field.raw);
    for (auto entry = first; entry != last; ++entry) {
      write_message(
          field.number,
          [&](const ByteSink& out) { write_function(field.bytes, *entry->second, out); }, sink);
    }
  }
}

void write_graph_def(const GraphFile& file, const GraphEdits& edits, const ByteSink& sink) {
  NodeId node = 0;
  for (const wire::Field& field : wire::Fields(file.graph_def())) {
    if (field.is_bytes(kNodeField)) {
      write_node(kNodeField, field.bytes, edits.node(node++), sink);
    } else if (field.is_bytes(kLibraryField) && !edits.functions.empty()) {
      write_message(
          kLibraryField,
          [&](const ByteSink& out) {
            write_library(field.bytes, file.model.functions, edits.functions, out);
          },
          sink);
    } else {
      sink(field.raw);
    }
  }
}

}  // namespace

void write_wire(const GraphFile& file, const GraphEdits& edits, const ByteSink& sink) {
  if (!edits.node) return sink(file.encoded.view());
  size_t size = 0;
  if (!file.nesting.empty())
    write_graph_def(file, edits, [&](std::string_view bytes) { size += bytes.size(); });
  std::vector<std::string> headers(file.nesting.size());
  std::vector<std::string_view> before(headers.size()), after(headers.size());
  for (size_t depth = headers.size(); depth-- > 0;) {
    const std::string_view outer = depth == 0 ? file.encoded.view() : file.nesting[depth - 1].bytes;
    const std::string_view inner = file.nesting[depth].raw;
    before[depth] = outer.substr(0, inner.data() - outer.data());
    after[depth] = outer.substr(before[depth].size() + inner.size());
    headers[depth] = wire::bytes_header(kInnerContainerField, size);
    size += before[depth].size() + headers[depth].size() + after[depth].size();
  }
  for (size_t depth = 0; depth < headers.size(); ++depth) {
    sink(before[depth]);
    sink(headers[depth]);
  }
  write_graph_def(file, edits, sink);
  for (size_t depth = headers.size(); depth-- > 0;) sink(after[depth]);
}

void write_graph(const GraphFile& file, const GraphEdits& edits, Encoding encoding,
                 const std::string& output, const ByteSink& sink) {
  if (encoding == Encoding::binary) return write_wire(file, edits, sink);
  std::string encoded;
  const bool stays_tfjs = file.tfjs && encoding == Encoding::json;
  const Editor without_implied = [&](NodeId node) {
    NodeEdit edit = edits.node(node);
    const auto [first, last] = file.implied_attrs.equal_range(node);
    for (auto implied = first; implied != last; ++implied) edit.attrs[implied->second] = "";
    return edit;
  };
  write_wire(file, stays_tfjs ? GraphEdits{without_implied, edits.functions} : edits,
             [&](std::string_view bytes) { encoded += bytes; });
  const std::string text = from_wire(encoded, {file.format.container, encoding}, output);
  sink(stays_tfjs ? file.tfjs->with_graph(text) : text);
}

}  // namespace graphplace
