#include "formats/tfjs.h"

#include "formats/meta_graph.h"
#include "formats/transcode.h"
#include "graph/attr.h"

namespace graphplace {
namespace {

const JsonValue* object_in(const JsonValue* holder, std::string_view key) {
  const JsonValue* value = holder != nullptr ? holder->find(key) : nullptr;
  return value != nullptr && value->kind() == JsonValue::Kind::object ? value : nullptr;
}

}  // namespace

std::shared_ptr<const TfjsModel> TfjsModel::parse(std::string_view text, const std::string& file) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos || text[start] != '{' ||
      text.find("\"modelTopology\"") == std::string_view::npos) {
    return nullptr;
  }
  JsonValue root = JsonValue::parse(text, file);
  const JsonValue* graph = object_in(&root, "modelTopology");
  if (graph == nullptr || graph->find("node") == nullptr) return nullptr;
  return std::make_shared<const TfjsModel>(std::move(root));
}

TfjsModel::TfjsModel(JsonValue root) : root_(std::move(root)) {
  const JsonValue* signature = object_in(&root_, "signature");
  if (signature == nullptr)
    signature = object_in(object_in(&root_, "userDefinedMetadata"), "signature");
  if (signature == nullptr) return;
  // Converters add keys of their own, such as "resourceId".
  meta_graph_ = encode_attr(
      "serving_default",
      message_from_json("SignatureDef", signature->to_text(), signature->place(), Unknown::drop),
      meta_field::kSignature);
}

std::string TfjsModel::with_graph(const std::string& json) const {
  return root_.to_text([&](const JsonValue&, const JsonValue& member) {
    return &member == &graph() ? json : member.to_text();
  });
}

}  // namespace graphplace
