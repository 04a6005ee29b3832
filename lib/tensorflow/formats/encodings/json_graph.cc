// Graphs in JSON, whose attributes may be plain.
#include "tensorflow/formats/encodings/json.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/base64.h"
#include "base/json/value.h"
#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/formats/meta_graph.h"

namespace graphplace::tf {
namespace {

constexpr std::string_view kTfjsGraphKey = "modelTopology";

// An attribute that only another release has is no slip, and `check` reports it.
class AttrsOfOp {
 public:
  AttrsOfOp(std::string_view op, const Catalog& catalog) : op_(op), definition_(catalog.find(op)) {}

  // Null for an unknown op.
  const OpDef* definition() const { return definition_ ? &*definition_ : nullptr; }

  const AttrDef* find(std::string_view name) {
    if (!definition_) return nullptr;
    const AttrDef* own = definition_->find_attr(name);
    if (own != nullptr || name.starts_with('_') || std::exchange(has_all_releases_, true))
      return own;
    for (const Catalog& release : Catalog::all_shipped()) {
      const OpDef other = release.find(op_).value_or(OpDef());
      for (const AttrDef& attr : other.attrs) {
        if (definition_->find_attr(attr.name) == nullptr) definition_->attrs.push_back(attr);
      }
    }
    return definition_->find_attr(name);
  }

 private:
  std::string op_;
  std::optional<OpDef> definition_;
  bool has_all_releases_ = false;
};

bool is_word_of(const AttrDef* attr, std::string_view text) {
  return attr != nullptr && std::ranges::count(attr->words, text) > 0;
}

void check_word(const JsonValue& value, const AttrDef& attr) {
  if (attr.words.empty() || is_word_of(&attr, value.as_string())) return;
  const auto decoded = from_base64(value.as_string());
  value.fail(fmt::format("'{}' is not a choice for {}", value.as_string(), attr.name),
             decoded && is_word_of(&attr, *decoded)
                 ? fmt::format("a plain string is not base64: write \"{}\"", *decoded)
                 : "choose from " + listed(attr.words, 12));
}

// Takes plain attributes too. People who copy the wrappers often leave what is in them plain.
class GraphEncoder : public JsonEncoder {
 public:
  explicit GraphEncoder(const Catalog& catalog) : JsonEncoder(Unknown::refuse), catalog_(catalog) {}

  // Nodes are encoded as they are read, so that a large graph is never held as a tree.
  JsonValue parse(std::string_view text, const std::string& file) {
    const auto take = [&](const JsonValue& node) {
      const std::string path = node.path();
      nodes_[path.substr(0, path.rfind('['))] += JsonEncoder::encode_field(node, nodes_field_);
    };
    return JsonValue::parse(text, file, {"node", take, "graphDef graph_def modelTopology"});
  }
  bool found_plain() const { return found_plain_; }

 private:
  std::string encode_field(const JsonValue& value, const Field& field) override {
    std::string rest = JsonEncoder::encode_field(value, field);
    return &field == &nodes_field_ ? std::move(nodes_[value.path()]) + rest : rest;
  }

  std::optional<std::string> payload(const JsonValue& value, const Field& field) override {
    if (field.message_type() == nodes_field_.message_type()) node_ = &value;
    if (field.message_type() == &attr_value_ && field.containing_type()->options().map_entry()) {
      const bool is_of_node =
          field.containing_type()->containing_type() == nodes_field_.message_type();
      const JsonValue* outer = std::exchange(attr_, is_of_node ? &value : nullptr);
      std::string bytes = is_wrapped(value) ? encode(value, attr_value_) : plain_attr(value);
      attr_ = outer;
      return bytes;
    }
    const Type& holder = *field.containing_type();
    const bool is_text = value.kind() == JsonValue::Kind::string;
    if (is_text && field.name() == "s" &&
        (&holder == &attr_value_ || holder.containing_type() == &attr_value_))
      return wrapped_string(value.as_string());
    if (is_text && field.enum_type() == dtypes_ && !value.as_string().starts_with("DT_") &&
        !parse_count(value.as_string())) {
      found_plain_ = true;
      std::string number;
      wire::append_varint(number, read_dtype(value).number());
      return number;
    }
    if (&holder != &attr_value_ || field.name() != "shape" ||
        value.kind() != JsonValue::Kind::array)
      return JsonEncoder::payload(value, field);
    found_plain_ = true;
    return encode_plain_shape(value);
  }

  // Null outside the attributes of a node. Most files never need it.
  AttrsOfOp* op() {
    if (attr_ == nullptr) return nullptr;
    const JsonValue* name = node_->find("op");
    if (name == nullptr || name->kind() != JsonValue::Kind::string)
      attr_->fail("this node has no 'op' to give its attributes their types",
                  "add it, as a string");
    return &ops_.try_emplace(name->as_string(), name->as_string(), catalog_).first->second;
  }
  const AttrDef* declared() { return attr_ != nullptr ? op()->find(attr_->key()) : nullptr; }

  // A plain tensor may be an object too, with a "shape" of its own.
  bool is_wrapped(const JsonValue& value) {
    if (value.kind() != JsonValue::Kind::object) return false;
    if (value.members().empty()) return true;
    const std::string& first = value.members()[0].key();
    return (first != "shape" && find_field(attr_value_, first) != nullptr) ||
           declared() == nullptr || declared()->type != "tensor" ||
           value.find("tensor") != nullptr || value.find("placeholder") != nullptr;
  }

  std::string plain_attr(const JsonValue& value) {
    found_plain_ = true;
    const AttrDef* attr = declared();
    if (attr == nullptr) {
      const OpDef* known = op() != nullptr ? op()->definition() : nullptr;
      if (known != nullptr && !value.key().starts_with('_'))
        value.fail(fmt::format("this op has no attribute '{}'", value.key()),
                   known->attrs.empty() ? "remove it" : suggest(value.key(), known->attr_names()));
      return encode_plain_attr(value, guess_attr_type(value), DType::unknown);
    }
    if (value.kind() == JsonValue::Kind::string) check_word(value, *attr);
    const JsonValue* dtype = attr->type == "tensor" ? node_->at("attr").find("dtype") : nullptr;
    if (dtype != nullptr && dtype->kind() == JsonValue::Kind::object) dtype = dtype->find("type");
    return encode_plain_attr(value, attr->type,
                             dtype != nullptr ? read_dtype(*dtype).dtype : DType::unknown);
  }

  // "SAME" and "NHWC" are valid base64, for bytes that no op takes.
  std::string wrapped_string(const std::string& text) {
    constexpr size_t kLongestWord = 64;
    const std::optional<std::string> decoded = from_base64(text);
    const auto is_unprintable = [](unsigned char c) { return c < ' ' || c > '~'; };
    const bool is_literal =
        !decoded || (text.size() <= kLongestWord && std::ranges::any_of(*decoded, is_unprintable) &&
                     (is_one_of(text, "SAME NHWC NCHW HWIO OIHW Relu Tanh Sigmoid") ||
                      is_word_of(declared(), text)));
    found_plain_ |= is_literal;
    return is_literal ? text : *decoded;
  }

  const Field& nodes_field_ = *find_field(message_type(Container::graph_def), "node");
  const Type& attr_value_ = *message_type("tensorflow.AttrValue");
  const google::protobuf::EnumDescriptor* const dtypes_ =
      find_field(attr_value_, "type")->enum_type();
  const Catalog& catalog_;
  std::map<std::string, AttrsOfOp> ops_;
  std::map<std::string, std::string> nodes_;  // By the path of their list.
  const JsonValue *node_ = nullptr, *attr_ = nullptr;
  bool found_plain_ = false;
};

// Null unless `value` is an object with an object under that key.
const JsonValue* object_in(const JsonValue* value, std::string_view key) {
  const auto is_object = [](const JsonValue* each) {
    return each != nullptr && each->kind() == JsonValue::Kind::object;
  };
  return is_object(value) && is_object(value->find(key)) ? value->find(key) : nullptr;
}

std::string tfjs_meta_graph(const JsonValue& model) {
  const JsonValue* signature = object_in(&model, "signature");
  if (signature == nullptr)
    signature = object_in(object_in(&model, "userDefinedMetadata"), "signature");
  if (signature == nullptr) return {};
  // Converters add keys of their own, such as "resourceId".
  return encode_attr(
      "serving_default",
      JsonEncoder(Unknown::drop).encode(*signature, *message_type("tensorflow.SignatureDef")),
      meta_field::kSignature);
}

}  // namespace

JsonGraph read_json_graph(std::string_view text, const std::string& file, const Catalog& catalog) {
  const std::string first = first_json_key(text);
  const std::optional<Container> container = container_with_field(first);
  // Without a first key, the parser says what is wrong.
  if (container || first.empty() || text.find(kTfjsGraphKey) != text.npos) {
    GraphEncoder encoder(catalog);
    const JsonValue root = encoder.parse(text, file);
    const JsonValue* graph = container ? &root : object_in(&root, kTfjsGraphKey);
    if (container || (graph != nullptr && graph->find("node") != nullptr)) {
      JsonGraph read{container.value_or(Container::graph_def)};
      read.encoded = encoder.encode(*graph, message_type(read.container));
      read.is_plain = encoder.found_plain();
      if (!container) read.tfjs_meta_graph = tfjs_meta_graph(root);
      return read;
    }
  }
  refuse_first_field(text, first, file);
}

std::string with_tfjs_graph(std::string_view model, const std::string& graph) {
  return JsonValue::parse(model, "").to_text([&](const JsonValue&, const JsonValue& member) {
    return member.key() == kTfjsGraphKey ? graph : member.to_text();
  });
}

}  // namespace graphplace::tf
