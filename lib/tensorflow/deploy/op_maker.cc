#include "tensorflow/deploy/op_maker.h"

#include <fmt/core.h>

#include <utility>

#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf::deploy {
namespace {

// The fields of TensorProto that hold values.
enum : uint32_t { kInt32Values = 7, kStringValues = 8, kInt64Values = 10 };

std::string encode_integers(const std::vector<int64_t>& values, DType dtype) {
  std::string bytes;
  for (const int64_t value : values)
    bytes += wire::encode_varint(dtype == DType::int64 ? kInt64Values : kInt32Values, value);
  return bytes;
}

std::string count_attr(const std::vector<Port>& tensors) {
  return integer_attr("N", static_cast<int64_t>(tensors.size()));
}

}  // namespace

OpMaker& OpMaker::named(std::string_view name) {
  next_name_ = name;
  return *this;
}

Port OpMaker::op(std::string_view op, std::vector<Port> inputs, const std::string& attrs) {
  const std::string name =
      next_name_.empty() ? fmt::format("{}/{}", setting_.scope, op) : std::exchange(next_name_, {});
  Draft::Node node{.op = draft_.keep(std::string(op)),
                   .attrs = draft_.keep(attrs),
                   .waits_for = inputs.empty() ? setting_.pivots : std::vector<NodeId>(),
                   .colocated_with = setting_.colocated_with,
                   .origin = setting_.origin,
                   .position = setting_.position};
  node.inputs = std::move(inputs);
  return {draft_.add(name, std::move(node))};
}

Port OpMaker::typed(std::string_view op, DType dtype, std::vector<Port> inputs) {
  return this->op(op, std::move(inputs), type_attr(dtype));
}

Port OpMaker::constant(DType dtype, const Shape& shape, const std::string& values) {
  return op("Const", {},
            type_attr(dtype, "dtype") + encode_attr("value", encode_tensor(dtype, shape, values)));
}

Port OpMaker::integer(int64_t value, DType dtype) {
  return constant(dtype, Shape::scalar(), encode_integers({value}, dtype));
}

Port OpMaker::integers(const std::vector<int64_t>& values, DType dtype) {
  return constant(dtype, {static_cast<Dim>(values.size())}, encode_integers(values, dtype));
}

Port OpMaker::string(std::string_view value) {
  return constant(DType::string, Shape::scalar(), wire::encode_bytes(kStringValues, value));
}

Port OpMaker::strings(const std::vector<std::string>& values) {
  std::string bytes;
  for (const std::string& value : values) bytes += wire::encode_bytes(kStringValues, value);
  return constant(DType::string, {static_cast<Dim>(values.size())}, bytes);
}

Port OpMaker::read(NodeId variable, DType dtype) {
  const bool is_resource = draft_[variable].op == "VarHandleOp";
  const Port value = is_resource ? op("ReadVariableOp", {{variable}}, type_attr(dtype, "dtype"))
                                 : typed("Identity", dtype, {{variable}});
  draft_[value.node].colocated_with = {variable};
  return value;
}

NodeId OpMaker::assign(NodeId variable, Port value, DType dtype) {
  const bool is_resource = draft_[variable].op == "VarHandleOp";
  const Port write = op(is_resource ? "AssignVariableOp" : "Assign", {{variable}, value},
                        type_attr(dtype, is_resource ? "dtype" : "T"));
  draft_[write.node].colocated_with = {variable};
  return write.node;
}

Port OpMaker::cast(Port tensor, DType from, DType to) {
  if (from == to) return next_name_.empty() ? tensor : typed("Identity", to, {tensor});
  return op("Cast", {tensor}, type_attr(from, "SrcT") + type_attr(to, "DstT"));
}

Port OpMaker::shape(Port tensor, DType dtype) {
  return op("Shape", {tensor}, type_attr(dtype) + type_attr(DType::int32, "out_type"));
}

Port OpMaker::size(Port tensor, DType dtype) {
  return op("Size", {tensor}, type_attr(dtype) + type_attr(DType::int32, "out_type"));
}

// Each of the following makes its constants first, and so holds the name back.
Port OpMaker::part_of(Port vector, DType dtype, int64_t begin, int64_t count) {
  const std::string name = std::exchange(next_name_, {});
  std::vector<Port> inputs = {vector, integers({begin}), integers({count})};
  return named(name).op("Slice", std::move(inputs),
                        type_attr(dtype) + type_attr(DType::int32, "Index"));
}

Port OpMaker::concat(std::vector<Port> tensors, DType dtype, int axis) {
  if (tensors.size() == 1) return typed("Identity", dtype, std::move(tensors));
  const std::string name = std::exchange(next_name_, {});
  const std::string attrs =
      count_attr(tensors) + type_attr(dtype) + type_attr(DType::int32, "Tidx");
  tensors.push_back(integer(axis));
  return named(name).op("ConcatV2", std::move(tensors), attrs);
}

Port OpMaker::sum(std::vector<Port> tensors, DType dtype) {
  const std::string attrs = count_attr(tensors) + type_attr(dtype);
  return op("AddN", std::move(tensors), attrs);
}

Port OpMaker::mean(std::vector<Port> tensors, DType dtype) {
  const std::string name = std::exchange(next_name_, {});
  const auto count = static_cast<int64_t>(tensors.size());
  const Port total = sum(std::move(tensors), dtype);
  return named(name).divided(total, dtype, count);
}

Port OpMaker::divided(Port tensor, DType dtype, int64_t divisor) {
  const std::string name = std::exchange(next_name_, {});
  const Port real = cast(integer(divisor), DType::int32, dtype);
  return named(name).typed("RealDiv", dtype, {tensor, real});
}

NodeId OpMaker::split(Port tensor, DType dtype, Port sizes, int64_t parts, int axis) {
  const std::string name = std::exchange(next_name_, {});
  const Port along = integer(axis);
  return named(name)
      .op("SplitV", {tensor, sizes, along},
          type_attr(dtype) + type_attr(DType::int32, "Tlen") + integer_attr("num_split", parts))
      .node;
}

NodeId OpMaker::group(std::vector<NodeId> nodes) {
  const NodeId node = op("NoOp", {}, "").node;
  draft_[node].waits_for = std::move(nodes);
  return node;
}

}  // namespace graphplace::tf::deploy
