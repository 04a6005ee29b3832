#include "tensorflow/formats/encodings/tfjs.h"

#include <fmt/core.h>

#include <map>

#include "base/error.h"
#include "base/json/value.h"
#include "graph/attr.h"
#include "tensorflow/formats/encodings/json_reader.h"
#include "tensorflow/formats/meta_graph.h"

namespace graphplace {

std::shared_ptr<const TfjsModel> TfjsModel::parse(const Bytes& text, const std::string& file) {
  if (!JsonCursor::starts_object(text.view())) return nullptr;
  const JsonCursor root(text.view(), file);
  const std::string first = root.first_key().value_or("");
  for (const Container container : kContainers) {
    if (layout_of(container).find(first) != nullptr) return nullptr;
  }
  if (text.view().find(kGraphKey) == std::string_view::npos) return nullptr;
  const std::optional<JsonCursor> graph = root.find(kGraphKey);
  if (!graph || !graph->find("node")) return nullptr;
  return std::make_shared<const TfjsModel>(text, file);
}

TfjsModel::TfjsModel(Bytes text, std::string file)
    : text_(std::move(text)), file_(std::move(file)) {
  std::map<std::string, JsonCursor> members;
  JsonCursor cursor = root();
  cursor.peek();
  cursor.for_each_member([&](std::string_view key) {
    if (!members.emplace(key, cursor).second) {
      throw Error(fmt::format("{}:{}: {}", file_, cursor.line(), key), "this key is given twice",
                  "keep one of the two");
    }
    cursor.skip_value();
  });
  cursor.require_end();

  const auto read_signature = [&](std::optional<JsonCursor> signature, const char* path) {
    if (!meta_graph_.empty() || !signature || signature->peek() != JsonCursor::Token::object)
      return;
    // Converters add keys of their own, such as "resourceId".
    JsonReader reader(*signature, path, Unknown::drop);
    meta_graph_ =
        encode_attr("serving_default", reader.read(*find_layout("tensorflow.SignatureDef")),
                    meta_field::kSignature);
  };
  if (const auto own = members.find("signature"); own != members.end())
    read_signature(own->second, "signature");
  if (const auto older = members.find("userDefinedMetadata"); older != members.end())
    read_signature(older->second.find("signature"), "userDefinedMetadata.signature");
}

std::string TfjsModel::with_graph(const std::string& json) const {
  return JsonValue::parse(text_.view(), file_)
      .to_text([&](const JsonValue&, const JsonValue& member) {
        return member.key() == kGraphKey ? json : member.to_text();
      });
}

}  // namespace graphplace
