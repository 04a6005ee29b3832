#include "formats/graph_file.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/quantities.h"
#include "formats/meta_graph.h"
#include "formats/transcode.h"
#include "graph/graph_builder.h"

namespace graphplace {
namespace {

enum GraphDefField : uint32_t { kLibrary = 2, kVersions = 4, kProducer = 1 };
enum LibraryField : uint32_t { kFunction = 1, kSignature = 1, kFunctionName = 1 };

std::string saved_model_in(const std::string& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    std::error_code error;
    if (std::filesystem::exists(path, error)) return path;
  }
  throw Error(folder, "this folder has no saved_model.pb",
              "name the graph file itself, such as a checkpoint's .meta");
}

void require_whole(const GraphFile& file) {
  std::string_view rest = file.encoded.view();
  try {
    while (!rest.empty()) wire::take_field(rest);
  } catch (const wire::Malformed& damage) {
    throw Error(
        fmt::format("{}, byte {}", file.model.file, damage.at() - file.encoded.view().data()),
        fmt::format("this {} is truncated or damaged: {}", container_name(file.format.container),
                    damage.what()),
        "copy or export the file again");
  }
}

std::vector<wire::Field> inner_containers(std::string_view message) {
  std::vector<wire::Field> found;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.is_bytes(kInnerContainerField)) found.push_back(field);
  }
  return found;
}

// Returns the MetaGraph, or nothing for a bare GraphDef.
std::string_view find_graph_def(GraphFile& file) {
  if (file.format.container == Container::graph_def) return {};
  const auto enter = [&](std::string_view message) {
    std::vector<wire::Field> inner = inner_containers(message);
    if (inner.empty()) {
      throw Error(file.model.file,
                  fmt::format("this {} holds no graph", container_name(file.format.container)),
                  "export it again; it may be truncated");
    }
    return inner;
  };
  std::string_view meta_graph = file.encoded.view();
  if (file.format.container == Container::saved_model) {
    const std::vector<wire::Field> choices = enter(meta_graph);
    file.nesting.push_back(choices.front());
    meta_graph = choices.front().bytes;
    if (choices.size() > 1) {
      file.diagnostics.warnings.push_back(
          {.code = "several_meta_graphs",
           .message = fmt::format("the SavedModel holds {}; only the first is read and placed",
                                  counted(static_cast<int64_t>(choices.size()), "MetaGraph")),
           .fix = "export the one that you mean on its own"});
    }
  }
  file.nesting.push_back(enter(meta_graph).back());
  return meta_graph;
}

void read_graph_def(GraphFile& file) {
  GraphBuilder builder(file.model.file);
  builder.keep(file.encoded);
  NodeId count = 0;
  for (const wire::Field& field : wire::Fields(file.graph_def())) {
    if (field.is_bytes(kNodeField)) {
      builder.add(field.bytes, {.source = count++});
    } else if (field.is_bytes(kVersions)) {
      file.model.producer = static_cast<int64_t>(wire::varint_field(field.bytes, kProducer));
    } else if (field.is_bytes(kLibrary)) {
      for (const wire::Field& function : wire::Fields(field.bytes)) {
        if (!function.is_bytes(kFunction)) continue;
        file.model.functions.push_back(
            wire::bytes_field(wire::bytes_field(function.bytes, kSignature), kFunctionName));
      }
    }
  }
  if (count == 0) throw Error(file.model.file, "the graph has no nodes", "export it again");
  file.model.graph = std::move(builder).build();
}

}  // namespace

Error GraphFile::explain(const wire::Malformed& damage) const {
  return {fmt::format("{}, byte {}", model.file, damage.at() - encoded.view().data()),
          fmt::format("this {} is damaged: {}", container_name(format.container), damage.what()),
          "copy or export the file again"};
}

GraphFile read_graph_file(const std::string& path) {
  std::error_code error;
  const std::string file = std::filesystem::is_directory(path, error) ? saved_model_in(path) : path;
  return parse_graph_file(Bytes::read(file), file == "-" ? "standard input" : file);
}

GraphFile parse_graph_file(Bytes content, const std::string& file) {
  if (is_gzip(content.view())) content = gunzip(content.view(), file);
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string_view view =
      content.view().substr(content.view().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);

  GraphFile result;
  result.model.file = file;
  result.format = recognise(view, file);
  result.encoded = result.format.encoding == Encoding::binary
                       ? std::move(content)
                       : Bytes(to_wire(view, result.format, file));
  require_whole(result);
  try {
    const std::string_view meta_graph = find_graph_def(result);
    read_graph_def(result);
    read_meta_graph(meta_graph, result.model);
  } catch (const wire::Malformed& damage) {
    throw result.explain(damage);
  }
  return result;
}

}  // namespace graphplace
