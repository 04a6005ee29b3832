#include "tensorflow/deploy/op_maker.h"

#include <fmt/core.h>

#include <utility>

#include "base/text.h"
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

}  // namespace

OpMaker& OpMaker::named(std::string_view name) {
  next_name_ = name;
  return *this;
}

Port OpMaker::op(std::string_view op, std::vector<Port> inputs, const std::string& attrs) {
  const std::string name = next_name_.empty() || op == "Const"
                               ? fmt::format("{}/{}", setting_.scope, op)
                               : std::exchange(next_name_, {});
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

Port OpMaker::on_variable(std::string_view resource_op, std::string_view reference_op,
                          std::vector<Port> inputs) {
  const NodeId variable = inputs[0].node;
  const std::string_view chosen = draft_[variable].op == "VarHandleOp" ? resource_op : reference_op;
  const std::string dtype = type_attr(draft_.attr(variable, "dtype").type().dtype,
                                      is_one_of(chosen, "Assign Identity") ? "T" : "dtype");
  const Port result = op(chosen, std::move(inputs), chosen == "VarIsInitializedOp" ? "" : dtype);
  draft_[result.node].colocated_with = {variable};
  return result;
}

Port OpMaker::read(NodeId variable) {
  return on_variable("ReadVariableOp", "Identity", {{variable}});
}

NodeId OpMaker::assign(NodeId variable, Port value) {
  return on_variable("AssignVariableOp", "Assign", {{variable}, value}).node;
}

Port OpMaker::is_initialized(NodeId variable) {
  return on_variable("VarIsInitializedOp", "IsVariableInitialized", {{variable}});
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

Port OpMaker::reshape(Port tensor, DType dtype, Port sizes) {
  return op("Reshape", {tensor, sizes}, type_attr(dtype) + type_attr(DType::int32, "Tshape"));
}

Port OpMaker::size_along(Port tensor, DType dtype, int axis) {
  return op("Slice", {shape(tensor, dtype), integers({axis}), integers({1})},
            type_attr(DType::int32) + type_attr(DType::int32, "Index"));
}

Port OpMaker::concat(std::vector<Port> tensors, DType dtype, int axis) {
  if (tensors.size() == 1) return typed("Identity", dtype, std::move(tensors));
  const std::string attrs =
      integer_attr("N", std::ssize(tensors)) + type_attr(dtype) + type_attr(DType::int32, "Tidx");
  tensors.push_back(integer(axis));
  return op("ConcatV2", std::move(tensors), attrs);
}

Port OpMaker::sum(std::vector<Port> tensors, DType dtype) {
  const std::string attrs = integer_attr("N", std::ssize(tensors)) + type_attr(dtype);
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
  return op("SplitV", {tensor, sizes, integer(axis)},
            type_attr(dtype) + type_attr(DType::int32, "Tlen") + integer_attr("num_split", parts))
      .node;
}

NodeId OpMaker::group(std::vector<NodeId> nodes) {
  const NodeId node = op("NoOp", {}, "").node;
  draft_[node].waits_for = std::move(nodes);
  return node;
}

}  // namespace graphplace::tf::deploy
