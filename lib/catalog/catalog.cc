#include "catalog/catalog.h"

#include <fmt/core.h>

#include <array>
#include <limits>

#include "base/error.h"
#include "base/json_value.h"
#include "base/text.h"
#include "base/wire.h"

namespace graphplace {
namespace embedded {
std::string_view catalog_2_14();
}

namespace {

struct Release {
  std::string_view name;
  std::string_view (*text)();
};

// Oldest first.
constexpr std::array kReleases = {Release{"2.14", embedded::catalog_2_14}};

int64_t any_integer(const JsonValue& value) {
  return value.as_integer(std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max());
}

std::string string_at(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return value != nullptr ? value->as_string() : "";
}

const std::vector<JsonValue>& items_at(const JsonValue& object, std::string_view key) {
  static const std::vector<JsonValue> kNone;
  const JsonValue* value = object.find(key);
  return value != nullptr ? value->items() : kNone;
}

std::vector<ArgDef> read_args(const JsonValue& op, std::string_view key) {
  std::vector<ArgDef> args;
  for (const JsonValue& arg : items_at(op, key)) {
    args.push_back({.name = string_at(arg, "name"),
                    .type = dtype_from_name(string_at(arg, "type")),
                    .type_attr = string_at(arg, "type_attr"),
                    .count_attr = string_at(arg, "count_attr"),
                    .type_list_attr = string_at(arg, "type_list_attr"),
                    .is_ref = arg.find("ref") != nullptr});
  }
  return args;
}

Shape read_shape(const JsonValue& value) {
  if (value.is_null()) return {};
  std::vector<Dim> dims;
  for (const JsonValue& dim : value.items()) {
    dims.push_back(dim.is_null() ? kUnknownDim : any_integer(dim));
  }
  return Shape(std::move(dims));
}

// Empty for tensors and functions, whose defaults no rule reads.
std::string encode_element(std::string_view kind, const JsonValue& value) {
  if (kind == "string") return wire::encode_bytes(Attr::kString, value.as_string());
  if (kind == "int") return wire::encode_varint(Attr::kInteger, any_integer(value));
  if (kind == "bool") return wire::encode_varint(Attr::kBool, value.as_bool() ? 1 : 0);
  if (kind == "shape") return wire::encode_bytes(Attr::kShape, encode_shape(read_shape(value)));
  if (kind == "type") {
    return wire::encode_varint(Attr::kType,
                               static_cast<uint8_t>(dtype_from_name(value.as_string())));
  }
  if (kind != "float") return {};
  const bool is_infinite = value.kind() == JsonValue::Kind::string;
  return wire::encode_float(Attr::kFloat, is_infinite ? std::stof(value.as_string())
                                                      : static_cast<float>(value.as_real()));
}

std::string encode_default(std::string_view type, const JsonValue& value) {
  constexpr std::string_view kList = "list(";
  if (!type.starts_with(kList)) return encode_element(type, value);
  const std::string_view kind = type.substr(kList.size(), type.size() - kList.size() - 1);
  std::string elements;
  for (const JsonValue& item : value.items()) elements += encode_element(kind, item);
  return wire::encode_bytes(Attr::kList, elements);
}

std::string spell(const JsonValue& value) {
  if (value.kind() == JsonValue::Kind::boolean) return value.as_bool() ? "true" : "false";
  if (value.kind() == JsonValue::Kind::integer) return std::to_string(any_integer(value));
  return value.as_string();
}

KernelDef read_kernel(const JsonValue& entry) {
  KernelDef kernel{.device = string_at(entry, "device"), .label = string_at(entry, "label")};
  if (const JsonValue* priority = entry.find("priority")) {
    kernel.priority = static_cast<int32_t>(any_integer(*priority));
  }
  if (const JsonValue* where = entry.find("where")) {
    for (const JsonValue& attr : where->members()) {
      kernel.constraints.push_back({.attr = attr.key()});
      for (const JsonValue& value : attr.items()) {
        kernel.constraints.back().allowed.push_back(spell(value));
      }
    }
  }
  return kernel;
}

OpDef read_op(const JsonValue& entry) {
  OpDef op{.inputs = read_args(entry, "inputs"),
           .outputs = read_args(entry, "outputs"),
           .is_colocation_exempt = entry.find("colocation_exempt") != nullptr};
  for (const JsonValue& attr : items_at(entry, "attrs")) {
    if (const JsonValue* value = attr.find("default")) {
      op.defaults[string_at(attr, "name")] = encode_default(string_at(attr, "type"), *value);
    }
  }
  for (const JsonValue& kernel : items_at(entry, "kernels")) {
    op.kernels.push_back(read_kernel(kernel));
  }
  return op;
}

// A line reads "Name":{...}, with a comma unless it is the last.
std::string_view name_on(std::string_view line) { return line.substr(1, line.find('"', 1) - 1); }

}  // namespace

Catalog::Catalog(std::string_view release, std::string_view text) : release_(release) {
  const size_t first = text.find('\n') + 1;
  lines_ = text.substr(first, text.rfind("\n}}") + 1 - first);
}

Catalog Catalog::shipped(std::string_view release) {
  std::vector<std::string> names;
  if (release.empty()) release = kReleases.back().name;
  for (const Release& candidate : kReleases) {
    names.emplace_back(candidate.name);
    // Patch releases add no kernels.
    if (release == candidate.name || release.starts_with(names.back() + ".")) {
      return {candidate.name, candidate.text()};
    }
  }
  throw Error("--tensorflow", fmt::format("there is no catalog for release '{}'", release),
              "choose from " + listed(names));
}

std::optional<OpDef> Catalog::find(std::string_view op) const {
  for (std::string_view range = lines_; !range.empty();) {
    const size_t end = range.find('\n', range.size() / 2);
    const size_t start = range.rfind('\n', end - 1) + 1;
    const std::string_view line = range.substr(start, end - start);
    const std::string_view name = name_on(line);
    if (name == op) {
      const size_t brace = line.find('{');
      const std::string_view entry = line.substr(brace, line.rfind('}') + 1 - brace);
      return read_op(JsonValue::parse(entry, fmt::format("the catalog's {}", op)));
    }
    range = op < name ? range.substr(0, start) : range.substr(end + 1);
  }
  return std::nullopt;
}

std::vector<std::string_view> Catalog::op_names() const {
  std::vector<std::string_view> names = split(lines_, '\n');
  for (std::string_view& name : names) name = name_on(name);
  return names;
}

std::vector<std::string> spell_values(const Attr& attr) {
  const std::string_view elements =
      attr.is_list() ? wire::bytes_field(attr.encoded(), Attr::kList) : attr.encoded();
  std::vector<std::string> values;
  wire::for_each_varint(elements, Attr::kType, [&](int64_t type) {
    values.push_back(dtype_name(TensorType::from_number(type).dtype));
  });
  wire::for_each_varint(elements, Attr::kInteger,
                        [&](int64_t number) { values.push_back(std::to_string(number)); });
  wire::for_each_varint(elements, Attr::kBool,
                        [&](int64_t flag) { values.emplace_back(flag != 0 ? "true" : "false"); });
  for (const wire::Field& field : wire::Fields(elements)) {
    if (field.is_bytes(Attr::kString)) values.emplace_back(field.bytes);
  }
  return values;
}

}  // namespace graphplace
