#include "tensorflow/catalog/op_def.h"

#include <algorithm>

#include "base/wire.h"

namespace graphplace::tf {
namespace {

std::string string_field(std::string_view message, uint32_t number) {
  return std::string(wire::bytes_field(message, number));
}

ArgDef decode_arg(std::string_view arg) {
  enum : uint32_t { kName = 1, kType = 3, kTypeAttr = 4, kCount = 5, kTypeList = 6, kIsRef = 16 };
  const auto type = type_field(arg, kType);
  return {.name = string_field(arg, kName),
          .type = type.dtype,
          .type_attr = string_field(arg, kTypeAttr),
          .count_attr = string_field(arg, kCount),
          .type_list_attr = string_field(arg, kTypeList),
          .is_ref = type.is_ref || wire::varint_field(arg, kIsRef) != 0};
}

AttrDef decode_attr(std::string_view attr) {
  enum : uint32_t { kName = 1, kType = 2, kDefault = 3 };
  AttrDef result{.name = string_field(attr, kName), .type = string_field(attr, kType)};
  for (const std::string_view value : wire::all_bytes(attr, kDefault)) result.default_value = value;
  return result;
}

}  // namespace

bool KernelDef::Constraint::admits(const Attr& value) const {
  const std::vector<std::string> given = spell_values(value);
  return value && std::ranges::all_of(given, [&](const std::string& element) {
           return std::ranges::count(allowed, element) > 0;
         });
}

const AttrDef* OpDef::find_attr(std::string_view name) const {
  const auto found = std::ranges::find(attrs, name, &AttrDef::name);
  return found == attrs.end() ? nullptr : &*found;
}

std::vector<std::string_view> OpDef::attr_names() const {
  std::vector<std::string_view> names(attrs.size());
  std::ranges::transform(attrs, names.begin(), &AttrDef::name);
  return names;
}

Attr OpDef::attr(std::string_view node_attrs, std::string_view name) const {
  if (const Attr own = tf::find_attr(node_attrs, name)) return own;
  const AttrDef* declared = find_attr(name);
  return declared != nullptr && declared->default_value ? as_attr(*declared->default_value)
                                                        : Attr();
}

std::optional<std::vector<TensorType>> OpDef::types(std::string_view node_attrs,
                                                    const ArgDef& arg) const {
  std::vector<TensorType> result;
  if (arg.type_list_attr.empty()) {
    const int64_t count =
        arg.count_attr.empty() ? 1 : attr(node_attrs, arg.count_attr).integer().value_or(0);
    if (count < 0 || count > kMostTensorsOfANode) return std::nullopt;
    result.assign(count, arg.type_attr.empty() ? TensorType{arg.type}
                                               : attr(node_attrs, arg.type_attr).type());
  } else {
    result = attr(node_attrs, arg.type_list_attr).types();
  }
  for (TensorType& type : result) type.is_ref |= arg.is_ref;
  return result;
}

OpDef decode_op_def(std::string_view encoded) {
  enum : uint32_t { kInput = 2, kOutput = 3, kAttr = 4, kIsStateful = 17 };
  OpDef op{.kernels = {{.device = "DEFAULT"}},
           .is_stateful = wire::varint_field(encoded, kIsStateful) != 0};
  for (const wire::Field& field : wire::Fields(encoded)) {
    if (field.is_bytes(kInput)) op.inputs.push_back(decode_arg(field.bytes));
    if (field.is_bytes(kOutput)) op.outputs.push_back(decode_arg(field.bytes));
    if (field.is_bytes(kAttr)) op.attrs.push_back(decode_attr(field.bytes));
  }
  return op;
}

std::vector<std::string> spell_values(const Attr& attr) {
  const std::string_view elements =
      attr.is_list() ? wire::bytes_field(attr.encoded(), attr_field::kList) : attr.encoded();
  std::vector<std::string> values;
  wire::for_each_varint(elements, attr_field::kType, [&](int64_t type) {
    values.push_back(dtype_name(TensorType::from_number(type).dtype));
  });
  wire::for_each_varint(elements, attr_field::kInteger,
                        [&](int64_t number) { values.push_back(std::to_string(number)); });
  wire::for_each_varint(elements, attr_field::kBool,
                        [&](int64_t flag) { values.emplace_back(flag != 0 ? "true" : "false"); });
  for (const auto text : wire::all_bytes(elements, attr_field::kString)) values.emplace_back(text);
  return values;
}

}  // namespace graphplace::tf
