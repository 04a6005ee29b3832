#include "tensorflow/catalog/attrs.h"
#include "tensorflow/deploy/clones/clones.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

// A clone without examples has a mean of NaN, and a weight of 0.
Port weighted_mean(OpMaker& make, const Parts& parts, std::string_view name) {
  const bool is_narrow = parts.dtype == DType::float16 || parts.dtype == DType::bfloat16;
  const DType wide = is_narrow ? DType::float32 : parts.dtype;
  std::vector<Port> weights, terms;
  for (size_t i = 0; i < parts.tensors.size(); ++i) {
    weights.push_back(make.cast(parts.counts[i], DType::int32, wide));
    const Port mean = make.cast(parts.tensors[i], parts.dtype, wide);
    terms.push_back(make.typed("MulNoNan", wide, {mean, weights.back()}));
  }
  const std::vector<Port> ratio = {make.sum(terms, wide), make.sum(weights, wide)};
  if (!is_narrow) return make.named(name).typed("RealDiv", wide, ratio);
  const Port mean = make.typed("RealDiv", wide, ratio);
  return make.named(name).cast(mean, wide, parts.dtype);
}

Port fold(OpMaker& make, const Parts& parts, std::string_view name) {
  const bool is_logical = parts.dtype == DType::boolean;
  const std::string_view op = is_logical          ? (parts.op == "All" ? "LogicalAnd" : "LogicalOr")
                              : parts.op == "Max" ? "Maximum"
                              : parts.op == "Min" ? "Minimum"
                                                  : "Mul";
  Port result = parts.tensors.front();
  for (size_t i = 1; i < parts.tensors.size(); ++i) {
    if (i + 1 == parts.tensors.size()) make.named(name);
    result = make.op(op, {result, parts.tensors[i]}, is_logical ? "" : type_attr(parts.dtype));
  }
  return result;
}

// The sizes add up along the batch, and are alike along every other axis.
Port whole_shape(OpMaker& make, const Parts& parts, std::string_view name) {
  if (parts.op == "Size") return make.named(name).sum(parts.tensors, parts.dtype);
  std::vector<int64_t> divisors(parts.layout.rank, static_cast<int64_t>(parts.tensors.size()));
  divisors.at(parts.layout.axis) = 1;
  const std::vector<Port> ratio = {make.sum(parts.tensors, parts.dtype),
                                   make.integers(divisors, parts.dtype)};
  return make.named(name).typed("FloorDiv", parts.dtype, ratio);
}

}  // namespace

Port combine(OpMaker& make, const Parts& parts, std::string_view name) {
  switch (parts.layout.kind) {
    case Kind::rows:
      return make.named(name).concat(parts.tensors, parts.dtype, parts.layout.axis);
    case Kind::slices: {
      const Port all = make.concat(parts.tensors, parts.dtype, 0);
      return make.named(name).divided(all, parts.dtype, std::ssize(parts.tensors));
    }
    case Kind::sum:
      return make.named(name).sum(parts.tensors, parts.dtype);
    case Kind::average:
      return make.named(name).mean(parts.tensors, parts.dtype);
    case Kind::mean:
      return weighted_mean(make, parts, name);
    case Kind::fold:
      return fold(make, parts, name);
    case Kind::size:
      return whole_shape(make, parts, name);
    default:
      return make.named(name).typed("Identity", parts.dtype, {parts.tensors.front()});
  }
}

NodeId split_batch(OpMaker& make, Port tensor, DType dtype, Cut cut, int32_t clones) {
  constexpr DType kInt = DType::int32;
  const Dim unit = cut.rows_per_example;
  std::vector<int64_t> spare(clones);
  for (int32_t clone = 0; clone < clones; ++clone) spare[clone] = (clones - 1 - clone) * unit;
  const Port rows = make.size_along(tensor, dtype, cut.axis);
  const Port padded = make.typed("Add", kInt, {rows, make.integers(spare)});
  Port sizes = make.typed("FloorDiv", kInt, {padded, make.integer(clones * unit)});
  if (unit > 1) sizes = make.typed("Mul", kInt, {sizes, make.integer(unit)});
  return make.split(tensor, dtype, sizes, clones, cut.axis);
}

}  // namespace graphplace::tf::deploy
