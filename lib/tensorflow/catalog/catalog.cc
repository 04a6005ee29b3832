#include "tensorflow/catalog/catalog.h"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "base/containers.h"
#include "base/json/value.h"
#include "base/text.h"
#include "base/wire.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::embedded {
std::string_view catalog_2_14();
std::string_view catalog_2_22();
}  // namespace graphplace::embedded

namespace graphplace::tf {

namespace {

struct Release {
  std::string_view name;
  std::string_view (*text)();
};

// Oldest first.
constexpr std::array kReleases = {Release{"2.14", embedded::catalog_2_14},
                                  Release{"2.22", embedded::catalog_2_22}};

int64_t any_integer(const JsonValue& value) { return value.as_integer(INT64_MIN, INT64_MAX); }

std::string string_at(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return value != nullptr ? value->as_string() : "";
}

std::optional<int64_t> integer_at(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return value != nullptr ? std::optional(any_integer(*value)) : std::nullopt;
}

const std::vector<JsonValue>& items_at(const JsonValue& object, std::string_view key) {
  static const std::vector<JsonValue> kNone;
  const JsonValue* value = object.find(key);
  return value != nullptr ? value->items() : kNone;
}

bool is_set(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return value != nullptr && value->as_bool();
}

std::vector<std::string> strings_at(const JsonValue& object, std::string_view key) {
  std::vector<std::string> strings;
  for (const JsonValue& item : items_at(object, key)) strings.push_back(item.as_string());
  return strings;
}

std::vector<ArgDef> read_args(const JsonValue& op, std::string_view key) {
  std::vector<ArgDef> args;
  for (const JsonValue& arg : items_at(op, key)) {
    arg.allow_keys("name type type_attr count_attr type_list_attr ref");
    args.push_back({.name = string_at(arg, "name"),
                    .type = dtype_from_name(string_at(arg, "type")),
                    .type_attr = string_at(arg, "type_attr"),
                    .count_attr = string_at(arg, "count_attr"),
                    .type_list_attr = string_at(arg, "type_list_attr"),
                    .is_ref = is_set(arg, "ref")});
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
  if (kind == "string") return encode_string(value.as_string());
  if (kind == "int") return wire::encode_varint(attr_field::kInteger, any_integer(value));
  if (kind == "bool") return encode_bool(value.as_bool());
  if (kind == "shape")
    return wire::encode_bytes(attr_field::kShape, encode_shape(read_shape(value)));
  if (kind == "type") return encode_type(dtype_from_name(value.as_string()));
  if (kind != "float") return {};
  const bool is_infinite = value.kind() == JsonValue::Kind::string;
  return wire::encode_float(attr_field::kFloat,
                            is_infinite ? std::strtof(value.as_string().c_str(), nullptr)
                                        : static_cast<float>(value.as_real()));
}

std::string encode_default(std::string_view type, const JsonValue& value) {
  constexpr std::string_view kList = "list(";
  if (!type.starts_with(kList)) return encode_element(type, value);
  const std::string_view kind = type.substr(kList.size(), type.size() - kList.size() - 1);
  std::string elements;
  for (const JsonValue& item : value.items()) elements += encode_element(kind, item);
  return wire::encode_bytes(attr_field::kList, elements);
}

std::string spell(const JsonValue& value) {
  if (value.kind() == JsonValue::Kind::boolean) return value.as_bool() ? "true" : "false";
  if (value.kind() == JsonValue::Kind::integer) return std::to_string(any_integer(value));
  return value.as_string();
}

KernelDef read_kernel(const JsonValue& entry) {
  entry.allow_keys("device label priority host where");
  const JsonValue& device = entry.at("device");
  if (!is_one_of(device.as_string(), "CPU GPU DEFAULT")) {
    device.fail("not a device type", suggest(device.as_string(), {"CPU", "GPU", "DEFAULT"}));
  }
  KernelDef kernel{.device = device.as_string(),
                   .label = string_at(entry, "label"),
                   .priority = static_cast<int32_t>(integer_at(entry, "priority").value_or(0)),
                   .host = strings_at(entry, "host")};

  if (const JsonValue* where = entry.find("where")) {
    for (const JsonValue& attr : where->members()) {
      auto& allowed = kernel.constraints.emplace_back(KernelDef::Constraint{attr.key()}).allowed;
      for (const JsonValue& value : attr.items()) allowed.push_back(spell(value));
    }
  }
  return kernel;
}

XlaKernelDef read_xla_kernel(const JsonValue& entry) {
  entry.allow_keys("device where");
  XlaKernelDef kernel{.device = string_at(entry, "device")};
  if (!kernel.device.empty() && !is_one_of(kernel.device, "CPU GPU"))
    entry.at("device").fail("not a device type", suggest(kernel.device, {"CPU", "GPU"}));
  if (const JsonValue* where = entry.find("where")) {
    for (const JsonValue& attr : where->members())
      kernel.constraints.push_back({attr.key(), attr.as_string()});
  }
  return kernel;
}

// With `lists_xla`, XLA has no kernel for an op that names none.
OpDef read_op(const JsonValue& entry, bool lists_xla) {
  entry.allow_keys(
      "inputs outputs attrs removed_in stateful colocation_exempt host_data kernels xla_kernels "
      "xla_constants");
  OpDef op{.inputs = read_args(entry, "inputs"),
           .outputs = read_args(entry, "outputs"),
           .removed_in = integer_at(entry, "removed_in"),
           .is_stateful = is_set(entry, "stateful"),
           .is_colocation_exempt = is_set(entry, "colocation_exempt"),
           .host_data = strings_at(entry, "host_data")};
  for (const JsonValue& attr : items_at(entry, "attrs")) {
    attr.allow_keys("name type default words types minimum");
    op.attrs.push_back({.name = attr.at("name").as_string(),
                        .type = attr.at("type").as_string(),
                        .words = strings_at(attr, "words"),
                        .types = string_at(attr, "types"),
                        .minimum = integer_at(attr, "minimum")});
    if (const JsonValue* value = attr.find("default")) {
      op.attrs.back().default_value = encode_default(op.attrs.back().type, *value);
    }
  }
  for (const JsonValue& kernel : items_at(entry, "kernels")) {
    op.kernels.push_back(read_kernel(kernel));
  }
  if (lists_xla || entry.find("xla_kernels") != nullptr) {
    op.xla = {transformed(items_at(entry, "xla_kernels"), read_xla_kernel),
              strings_at(entry, "xla_constants")};
  }
  return op;
}

std::optional<std::pair<int64_t, int64_t>> parse_release(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '.');
  if (parts.size() < 2 || !parse_count(parts[0]) || !parse_count(parts[1])) return std::nullopt;
  return std::pair(*parse_count(parts[0]), *parse_count(parts[1]));
}

// A line reads "Name":{...}, with a comma unless it is the last.
std::string_view name_on(std::string_view line) { return line.substr(1, line.find('"', 1) - 1); }

// Halves the sorted lines. It searches forwards only, which is the fast direction.
std::string_view line_of(std::string_view op, std::string_view lines) {
  while (!lines.empty()) {
    size_t start = lines.find('\n', lines.size() / 2) + 1;
    if (start == lines.size()) start = 0;
    const size_t end = lines.find('\n', start);
    const std::string_view line = lines.substr(start, end - start);
    if (name_on(line) == op) return line;
    lines = op < name_on(line) ? lines.substr(0, start) : lines.substr(end + 1);
  }
  return {};
}

// Several stages ask for each op, and parsing it for each would be a third of a small run.
const OpDef& op_on(std::string_view line) {
  thread_local std::map<const char*, OpDef> parsed;
  if (const auto found = parsed.find(line.data()); found != parsed.end()) return found->second;
  const size_t brace = line.find('{');
  const std::string_view entry = line.substr(brace, line.rfind('}') + 1 - brace);
  return parsed.emplace(line.data(), read_op(JsonValue::parse(entry, ""), true)).first->second;
}

}  // namespace

Catalog::Catalog(std::string_view release, std::string_view text) : release_(release) {
  const size_t first = text.find('\n') + 1;
  head_ = text.substr(0, first);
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

std::vector<Catalog> Catalog::all_shipped() {
  std::vector<Catalog> catalogs;
  catalogs.reserve(kReleases.size());
  for (const Release& release : kReleases) catalogs.push_back({release.name, release.text()});
  return catalogs;
}

Catalog Catalog::parse(std::string_view text, const std::string& file, std::string_view release) {
  const JsonValue root = JsonValue::parse(text, file);
  root.allow_keys("version tensorflow graph_version lists_xla source ops");
  if (const JsonValue* version = root.find("version")) version->as_integer(1, 1);
  const JsonValue* tensorflow = root.find("tensorflow");
  Catalog catalog = tensorflow == nullptr ? shipped(release) : Catalog();
  if (tensorflow != nullptr) {
    const auto numbers = parse_release(release.empty() ? tensorflow->as_string() : release);
    if (!numbers) {
      throw Error(release.empty() ? tensorflow->place() : "--tensorflow", "not a release",
                  "write it like 2.14");
    }
    catalog.release_ = fmt::format("{}.{}", numbers->first, numbers->second);
  }
  catalog.file_ = file;
  catalog.own_graph_version_ = integer_at(root, "graph_version");
  const bool lists_xla = is_set(root, "lists_xla");
  for (const JsonValue& op : root.at("ops").members())
    catalog.own_ops_[op.key()] = read_op(op, lists_xla);
  for (const Catalog& base : all_shipped()) {
    if (base.release_ == catalog.release_) catalog.xla_lines_ = base.lines_;
  }
  return catalog;
}

bool Catalog::is_at_least(int major, int minor) const {
  return parse_release(release_) >= std::pair<int64_t, int64_t>(major, minor);
}

std::optional<int64_t> Catalog::graph_version() const {
  if (own_graph_version_ || head_.empty()) return own_graph_version_;
  return integer_at(JsonValue::parse(std::string(head_) + "}}", ""), "graph_version");
}

std::string Catalog::describe() const {
  return file_.empty() ? "TensorFlow " + release_ : "the catalog " + file_;
}

std::optional<OpDef> Catalog::find(std::string_view op) const {
  if (const auto own = own_ops_.find(op); own != own_ops_.end()) {
    OpDef found = own->second;
    if (const std::string_view line = line_of(op, xla_lines_); !found.xla && !line.empty())
      found.xla = op_on(line).xla;
    return found;
  }
  const std::string_view line = line_of(op, lines_);
  return line.empty() ? std::nullopt : std::optional(op_on(line));
}

std::vector<std::string_view> Catalog::op_names() const {
  std::vector<std::string_view> names = split(lines_, '\n');
  for (std::string_view& name : names) name = name_on(name);
  for (const auto& op : own_ops_) names.push_back(op.first);
  return names;
}

}  // namespace graphplace::tf
