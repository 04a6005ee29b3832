#include "tensorflow/formats/encodings/json_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/base64.h"
#include "base/json/parser.h"
#include "base/text.h"
#include "tensorflow/formats/encodings/json_reader.h"
#include "tensorflow/formats/encodings/plain_attr.h"

namespace graphplace {
namespace {

using Token = JsonCursor::Token;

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
  return attr != nullptr && std::count(attr->words.begin(), attr->words.end(), text) > 0;
}

void check_word(const JsonValue& value, const AttrDef& attr) {
  if (attr.words.empty() || is_word_of(&attr, value.as_string())) return;
  const auto decoded = from_base64(value.as_string());
  value.fail(fmt::format("'{}' is not a choice for {}", value.as_string(), attr.name),
             decoded && is_word_of(&attr, *decoded)
                 ? fmt::format("a plain string is not base64: write \"{}\"", *decoded)
                 : "choose from " + listed(attr.words, 12));
}

[[noreturn]] void refuse_attr(const JsonValue& value, const OpDef& op) {
  std::vector<std::string_view> names;
  names.reserve(op.attrs.size());
  for (const AttrDef& attr : op.attrs) names.emplace_back(attr.name);
  value.fail(fmt::format("this op has no attribute '{}'", value.key()),
             names.empty() ? "remove it" : suggest(value.key(), names));
}

// Takes plain attributes too. People who copy the wrappers often leave what is in them plain.
class GraphReader : public JsonReader {
 public:
  GraphReader(JsonCursor cursor, const std::string& path, const Catalog& catalog)
      : JsonReader(cursor, path, Unknown::refuse), catalog_(catalog) {}

  bool found_plain() const { return found_plain_; }

 private:
  // The map of attributes that is being read.
  struct Attrs {
    JsonCursor start;
    bool are_of_node;
    std::string_view name;  // Of the current one.
  };

  void read_map(const FieldLayout& field) override {
    const auto outer = std::exchange(attrs_, Attrs{cursor_, &field == node_attrs_});
    JsonReader::read_map(field);
    attrs_ = outer;
  }

  void read_value(const FieldLayout& field) override {
    if (field.message == &node_def_) {
      node_ = cursor_;
      op_ = nullptr;
    } else if (field.message == &attr_value_ && field.name == "value" && attrs_) {
      attrs_->name = key();
      if (!is_wrapped()) return read_plain_attr(field);
    } else if ((&field == string_ || &field == strings_) && cursor_.peek() == Token::string) {
      return read_wrapped_string(field);
    } else if (field.enumeration == dtypes_ && is_plain_dtype()) {
      return builder_.add_integer(field, read_dtype(take_plain()).number());
    } else if (&field == shape_ && cursor_.peek() == Token::list) {
      return builder_.add_bytes(field, encode_plain_shape(take_plain()));
    }
    JsonReader::read_value(field);
  }

  JsonValue take_plain() {
    found_plain_ = true;
    return take_json_value(cursor_, key(), path());
  }

  // Most files never need it, and it may stand after the attributes.
  AttrsOfOp* op() {
    if (!attrs_ || !attrs_->are_of_node || !node_) return nullptr;
    if (op_ != nullptr) return op_;
    std::optional<JsonCursor> value = node_->find("op");
    if (!value || value->peek() != Token::string)
      fail("this node has no 'op' to give its attributes their types", "add it, as a string");
    std::string buffer;
    const std::string_view name = value->take_string(buffer);
    auto found = ops_.find(name);
    if (found == ops_.end()) found = ops_.emplace(name, AttrsOfOp(name, catalog_)).first;
    return op_ = &found->second;
  }

  const AttrDef* declared() {
    return attrs_ && op() != nullptr ? op()->find(attrs_->name) : nullptr;
  }

  bool declares_tensor() { return declared() != nullptr && declared()->type == "tensor"; }

  // A plain tensor may be an object too, with a "shape" of its own.
  bool is_wrapped() {
    if (cursor_.peek() != Token::object) return false;
    const std::optional<std::string> first = cursor_.first_key();
    if (!first || (*first != "shape" && attr_value_.find(*first) != nullptr)) return true;
    return !declares_tensor() || cursor_.find("tensor") || cursor_.find("placeholder");
  }

  bool is_plain_dtype() {
    if (cursor_.peek() != Token::string) return false;
    std::string buffer;
    const std::string_view name = JsonCursor(cursor_).take_string(buffer);
    return !name.starts_with("DT_") && !parse_count(name);
  }

  DType dtype_beside(const JsonCursor& attrs) {
    std::optional<JsonCursor> dtype = attrs.find("dtype");
    if (dtype && dtype->peek() == Token::object) dtype = dtype->find("type");
    if (!dtype) return DType::unknown;
    std::string place = path();
    place.resize(place.rfind('.') + 1);
    return read_dtype(take_json_value(*dtype, "dtype", place + "dtype")).dtype;
  }

  void read_plain_attr(const FieldLayout& field) {
    const JsonValue value = take_plain();
    const AttrDef* attr = declared();
    if (attr == nullptr) {
      const OpDef* definition = op() != nullptr ? op()->definition() : nullptr;
      if (definition != nullptr && !value.key().starts_with('_')) refuse_attr(value, *definition);
      builder_.add_bytes(field, encode_plain_attr(value, guess_attr_type(value), DType::unknown));
      return;
    }
    if (value.kind() == JsonValue::Kind::string) check_word(value, *attr);
    const bool is_tensor = attrs_ && attr->type == "tensor";
    builder_.add_bytes(field,
                       encode_plain_attr(value, attr->type,
                                         is_tensor ? dtype_beside(attrs_->start) : DType::unknown));
  }

  // "SAME" and "NHWC" are valid base64, for bytes that no op takes.
  void read_wrapped_string(const FieldLayout& field) {
    constexpr size_t kLongestWord = 64;
    std::string buffer;
    const std::string_view text = cursor_.take_string(buffer);
    const std::optional<std::string> decoded = from_base64(text);
    const auto is_unprintable = [](unsigned char c) { return c < ' ' || c > '~'; };
    const bool is_literal =
        !decoded || (text.size() <= kLongestWord &&
                     std::any_of(decoded->begin(), decoded->end(), is_unprintable) &&
                     (is_one_of(text, "SAME NHWC NCHW HWIO OIHW Relu Tanh Sigmoid") ||
                      is_word_of(declared(), text)));
    found_plain_ |= is_literal;
    builder_.add_bytes(field, is_literal ? text : std::string_view(*decoded));
  }

  const MessageLayout& node_def_ = *find_layout("tensorflow.NodeDef");
  const MessageLayout& attr_value_ = *find_layout("tensorflow.AttrValue");
  const FieldLayout* const node_attrs_ = node_def_.find("attr");
  const FieldLayout* const string_ = attr_value_.find("s");
  const FieldLayout* const strings_ = attr_value_.find("list")->message->find("s");
  const FieldLayout* const shape_ = attr_value_.find("shape");
  const EnumLayout* const dtypes_ = attr_value_.find("type")->enumeration;

  const Catalog& catalog_;
  std::map<std::string, AttrsOfOp, std::less<>> ops_;
  std::optional<JsonCursor> node_;
  AttrsOfOp* op_ = nullptr;
  std::optional<Attrs> attrs_;
  bool found_plain_ = false;
};

}  // namespace

JsonGraph read_json_graph(JsonCursor cursor, const std::string& path, Container container,
                          const Catalog& catalog) {
  GraphReader reader(cursor, path, catalog);
  std::string encoded = reader.read(layout_of(container));
  return {std::move(encoded), reader.found_plain()};
}

}  // namespace graphplace
