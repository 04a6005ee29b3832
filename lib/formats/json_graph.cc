#include "formats/json_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/base64.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/plain_attr.h"
#include "formats/transcode.h"

namespace graphplace {
namespace {

using Kind = JsonValue::Kind;

constexpr std::string_view kWrappers = "s i f b type shape tensor list func placeholder";

// Whether a string where base64 belongs may have been meant as it stands: it is no base64, or a
// word that decodes to no text.
bool may_be_literal(std::string_view text) {
  const auto decoded = from_base64(text);
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '/'; };
  constexpr size_t kLongestWord = 64;
  return !decoded ||
         (text.size() <= kLongestWord && std::all_of(text.begin(), text.end(), is_word) &&
          printable(*decoded) != *decoded);
}

bool may_be_plain(const std::vector<std::string>& path, Kind kind, std::string_view text) {
  const auto back = [&](size_t steps) -> std::string_view {
    return steps < path.size() ? std::string_view(path[path.size() - 1 - steps]) : "";
  };
  if (back(1) == "attr" && back(0) != kJsonItem) return kind != Kind::object;
  if (back(2) == "attr" && back(1) != kJsonItem) {
    if (!is_one_of(back(0), kWrappers) || kind == Kind::array) return true;
  }
  const bool is_bytes = back(0) == "s" || (back(0) == kJsonItem && back(1) == "s");
  return is_bytes && kind == Kind::string && may_be_literal(text);
}

// Writes the JSON again, with each attribute as the standard has it.
class Standardiser {
 public:
  explicit Standardiser(const Catalog& catalog) : catalog_(catalog) {}

  bool found_plain() const { return found_plain_; }

  std::string text(const JsonValue& value) {
    return value.to_text([&](const JsonValue& holder, const JsonValue& member) {
      std::optional<std::string> replacement;
      const bool lists_nodes =
          is_one_of(member.key(), "node nodeDef node_def") && member.kind() == Kind::array;
      if (lists_nodes) {
        replacement = member.to_text(
            [&](const JsonValue&, const JsonValue& node) { return node_text(node); });
      } else if (member.key() == "attr" && member.kind() == Kind::object &&
                 holder.find("signature") != nullptr) {
        replacement = attrs_text(member, nullptr);
      }
      return replacement;
    });
  }

  // Protobuf's own errors name no line, so find the node that it refuses.
  void blame_a_node() const {
    for (const auto& [node, text] : nodes_) message_from_json("NodeDef", text, node->place());
  }

 private:
  std::string node_text(const JsonValue& node) {
    node.allow_keys(
        "name op input device attr experimentalDebugInfo experimental_debug_info experimentalType "
        "experimental_type");
    const std::string& op = node.at("op").as_string();
    if (!ops_.contains(op)) ops_[op] = with_attrs_of_any_release(op);
    const std::optional<OpDef>& definition = ops_[op];
    nodes_.emplace_back(&node, node.to_text([&](const JsonValue&, const JsonValue& member) {
      if (member.key() == "attr" && !member.is_null())
        return attrs_text(member, definition ? &*definition : nullptr);
      if (member.key() == "input" && member.kind() == Kind::string)
        return "[" + member.to_text() + "]";
      return member.to_text();
    }));
    return nodes_.back().second;
  }

  // An attribute that only another release has is no slip, and `check` reports it.
  std::optional<OpDef> with_attrs_of_any_release(const std::string& op) const {
    std::optional<OpDef> definition = catalog_.find(op);
    if (!definition) return definition;
    for (const Catalog& release : Catalog::all_shipped()) {
      const OpDef other = release.find(op).value_or(OpDef());
      for (const AttrDef& attr : other.attrs) {
        if (definition->find_attr(attr.name) == nullptr) definition->attrs.push_back(attr);
      }
    }
    return definition;
  }

  static DType dtype_beside(const JsonValue& attrs) {
    const JsonValue* dtype = attrs.find("dtype");
    if (dtype != nullptr && dtype->kind() == Kind::object) dtype = dtype->find("type");
    return dtype != nullptr && dtype->kind() == Kind::string ? read_dtype(*dtype).dtype
                                                             : DType::unknown;
  }

  std::string attrs_text(const JsonValue& attrs, const OpDef* op) {
    attrs.members();
    return attrs.to_text([&](const JsonValue&, const JsonValue& value) {
      const AttrDef* declared = op != nullptr ? op->find_attr(value.key()) : nullptr;
      const bool is_tensor = declared != nullptr && declared->type == "tensor";
      if (value.kind() == Kind::object && (!is_tensor || is_wrapped_tensor(value)))
        return wrapped_text(value, declared);
      found_plain_ = true;
      if (op != nullptr && declared == nullptr && !value.key().starts_with('_'))
        refuse_attr(value, *op);
      if (declared != nullptr && value.kind() == Kind::string) check_word(value, *declared);
      return standard_attr(value, declared != nullptr ? declared->type : guess_attr_type(value),
                           is_tensor ? dtype_beside(attrs) : DType::unknown);
    });
  }

  static bool is_wrapped_tensor(const JsonValue& value) {
    return value.members().empty() || value.find("tensor") != nullptr ||
           value.find("placeholder") != nullptr;
  }

  [[noreturn]] static void refuse_attr(const JsonValue& value, const OpDef& op) {
    std::vector<std::string_view> names;
    names.reserve(op.attrs.size());
    for (const AttrDef& attr : op.attrs) names.emplace_back(attr.name);
    value.fail(fmt::format("this op has no attribute '{}'", value.key()),
               names.empty() ? "remove it" : suggest(value.key(), names));
  }

  static bool is_word_of(const AttrDef* attr, std::string_view text) {
    return attr != nullptr && std::count(attr->words.begin(), attr->words.end(), text) > 0;
  }

  static void check_word(const JsonValue& value, const AttrDef& attr) {
    if (attr.words.empty() || is_word_of(&attr, value.as_string())) return;
    const auto decoded = from_base64(value.as_string());
    value.fail(fmt::format("'{}' is not a choice for {}", value.as_string(), attr.name),
               decoded && is_word_of(&attr, *decoded)
                   ? fmt::format("a plain string is not base64: write \"{}\"", *decoded)
                   : "choose from " + listed(attr.words, 12));
  }

  // People who copy the wrappers often leave what is in them plain.
  std::string wrapped_text(const JsonValue& wrapper, const AttrDef* declared) {
    wrapper.allow_keys(kWrappers);
    return wrapper.to_text([&](const JsonValue&, const JsonValue& value) {
      const std::string& key = value.key();
      if (key == "list") return wrapped_text(value, declared);
      if (key == "shape" && value.kind() == Kind::array && wrapper.key() != "list") {
        found_plain_ = true;
        return standard_shape(value);
      }
      const auto element = [&](const JsonValue&, const JsonValue& item) {
        if (item.kind() != Kind::string || !is_one_of(key, "s type")) return item.to_text();
        if (key == "s") return bytes_text(item.as_string(), declared);
        return item.as_string().starts_with("DT_") ? item.to_text()
                                                   : std::to_string(read_dtype(item).number());
      };
      return value.kind() == Kind::array ? value.to_text(element) : element(wrapper, value);
    });
  }

  // "SAME" and "NHWC" are valid base64, for bytes that no op takes.
  std::string bytes_text(const std::string& text, const AttrDef* declared) {
    const bool is_literal = !from_base64(text) || is_word_of(declared, text) ||
                            is_one_of(text, "SAME NHWC NCHW HWIO OIHW Relu Tanh Sigmoid");
    found_plain_ |= is_literal;
    return fmt::format("\"{}\"", is_literal ? to_base64(text) : text);
  }

  const Catalog& catalog_;
  std::map<std::string, std::optional<OpDef>> ops_;
  std::vector<std::pair<const JsonValue*, std::string>> nodes_;
  bool found_plain_ = false;
};

}  // namespace

JsonGraph read_json_graph(const JsonValue& root, Container container, const Catalog& catalog,
                          const std::string& file) {
  Standardiser standardiser(catalog);
  const std::string text = standardiser.text(root);
  try {
    return {to_wire(text, {container, Encoding::json}, file), standardiser.found_plain()};
  } catch (const Error&) {
    standardiser.blame_a_node();
    throw;
  }
}

JsonGraph read_json_graph(std::string_view text, Container container, const Catalog& catalog,
                          const std::string& file) {
  // Large files are written by programs, and need no tree in memory.
  if (is_strict_json_without(text, may_be_plain)) {
    try {
      return {to_wire(text, {container, Encoding::json}, file)};
    } catch (const Error&) {
      // The slower way takes more, and names the line of what it does not.
      return read_json_graph(JsonValue::parse(text, file), container, catalog, file);
    }
  }
  return read_json_graph(JsonValue::parse(text, file), container, catalog, file);
}

}  // namespace graphplace
