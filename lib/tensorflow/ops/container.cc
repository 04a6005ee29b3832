// Tensor arrays, stacks, lists and optionals.
#include <algorithm>

#include "analysis/shapes/common.h"
#include "analysis/shapes/refinements.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
namespace {

Shape refined(const Shape& shape, const Shape& declared) {
  return unify(shape, declared).value_or(shape);
}

// A list of lists ends somewhere, unless a loop keeps wrapping it.
TensorFacts as_element(TensorFacts facts) {
  constexpr int kDeepest = 8;
  int depth = 0;
  for (const Contents* inner = facts.contents.get(); inner; inner = inner->element.contents.get())
    ++depth;
  if (depth > kDeepest) facts.contents.reset();
  facts.is_dead = false;
  return facts;
}

// Elements that were never set read as zeros, so only the shape carries over.
TensorFacts without_values(TensorFacts facts) {
  facts.values.reset();
  facts.ranges.clear();
  return facts;
}

Contents with_element(const Context& op, const Contents& contents, TensorFacts element) {
  op.pass().has_bounds |= contents.is_written && contents.element.shape != element.shape;
  if (!contents.is_written) element.shape = refined(element.shape, contents.element.shape);
  return join(contents, {as_element(std::move(element)), contents.length, true},
              op.pass().join_mode());
}

Shape row_of(const Context& op, int input) { return op.input_of_rank_at_least(input, 1).slice(1); }

// Pieces of the rows in `lengths`, if these are all alike.
Shape piece_of(const Context& op, int value, int lengths) {
  const auto sizes = op.known_values(lengths);
  if (!sizes || sizes->empty()) return Shape{kUnknownDim} + row_of(op, value);
  const auto [least, most] = std::minmax_element(sizes->begin(), sizes->end());
  return Shape{op.between(std::max(*least, kUnknownDim), std::max(*most, kUnknownDim))} +
         row_of(op, value);
}

Outputs concatenation(const Contents& contents, const Shape& declared) {
  const Shape piece = refined(contents.element.shape, declared);
  return {{Shape{dim_product(contents.length, rows_of(piece))} + piece.slice(1)},
          {{contents.length}}};
}

// Arrays and stacks change in place, so their contents are kept beside the graph.

Contents stored(const Context& op) {
  const auto found = op.pass().stores.find(op.facts(0).handle_of);
  return found == op.pass().stores.end() ? Contents() : found->second;
}

void set_store(Pass& pass, NodeId owner, Contents contents) {
  Contents& held = pass.stores[owner];
  if (held != contents) ++pass.store_changes;
  held = std::move(contents);
}

Outputs new_store(const Context& op) {
  const bool is_array = op.typed().graph().op(op.node()).starts_with("TensorArray");
  const Contents fresh{TensorFacts{op.attr("element_shape").shape()},
                       is_array ? op.size_in(0) : kUnknownDim};
  const auto found = op.pass().stores.find(op.node());
  if (found == op.pass().stores.end()) {
    set_store(op.pass(), op.node(), fresh);
  } else if (!op.attr("dynamic_size").is_true()) {
    set_store(op.pass(), op.node(), join(found->second, fresh, op.pass().join_mode()));
  }
  return {{.shape = {2}, .handle_of = op.node()}, {Shape::scalar()}};
}

void store(const Context& op, TensorFacts element, Dim reach) {
  if (op.facts(0).handle_of == kNoNode || op.pass().result.dead[op.node()]) return;
  Contents contents = with_element(op, stored(op), std::move(element));
  if (op.handle_attr("dynamic_size").is_true())
    contents.length = join(contents.length, reach, Join::bounds);
  set_store(op.pass(), op.facts(0).handle_of, std::move(contents));
}

Outputs push(const Context& op) {
  store(op, op.facts(1), kUnknownDim);
  return {op.facts(1)};
}

Outputs stored_element(const Context& op) { return {stored(op).element}; }

// A gradient's array has the shapes of the one that it belongs to.
Outputs gradient_array(const Context& op) { return {op.facts(0), {Shape::scalar()}}; }

Shape array_write(const Context& op) {
  store(op, without_values(op.facts(2)), reach_of(op, 1));
  return Shape::scalar();
}

Shape array_scatter(const Context& op) {
  store(op, {row_of(op, 2)}, reach_of(op, 1));
  return Shape::scalar();
}

Shape array_unpack(const Context& op) {
  store(op, {row_of(op, 1)}, rows_of(op.input(1)));
  return Shape::scalar();
}

Shape array_split(const Context& op) {
  store(op, {piece_of(op, 1, 2)}, rows_of(op.input(2)));
  return Shape::scalar();
}

Shape array_element(const Context& op) {
  return refined(stored(op).element.shape, op.attr("element_shape").shape());
}

Shape array_gather(const Context& op) { return Shape{rows_of(op.input(1))} + array_element(op); }
Shape array_pack(const Context& op) { return Shape{stored(op).length} + array_element(op); }

Outputs array_concat(const Context& op) {
  return concatenation(stored(op), Shape{kUnknownDim} + op.attr("element_shape_except0").shape());
}

TensorFacts scalar_size(Dim size) {
  return {Shape::scalar(), Values{size == kUnknownDim ? kUnknownValue : size}};
}

Outputs array_size(const Context& op) { return {scalar_size(stored(op).length)}; }

// Lists and optionals are values, and carry their contents with them.

Contents listed(const Context& op, int input = 0) {
  return op.facts(input).contents ? *op.facts(input).contents : Contents{.is_written = true};
}

// Callers name the element's type: GCC 12 destroys one in bare braces twice if the length throws.
TensorFacts list_of(Contents contents) {
  return {.shape = Shape::scalar(),
          .contents = std::make_shared<const Contents>(std::move(contents))};
}

// The scalar -1 stands for an unknown rank.
Shape element_shape_in(const Context& op, int input) {
  return op.input(input).rank() == 1 ? op.shape_in(input) : Shape();
}

TensorFacts list_element(const Context& op, int shape_input) {
  TensorFacts element = listed(op).element;
  element.shape = refined(element.shape, element_shape_in(op, shape_input));
  return element;
}

Outputs empty_list(const Context& op) {
  return {list_of({TensorFacts{element_shape_in(op, 0)}, 0})};
}

Outputs reserved_list(const Context& op) {
  return {list_of({TensorFacts{element_shape_in(op, 0)}, op.size_in(1)})};
}

Outputs list_from_tensor(const Context& op) {
  return {list_of({TensorFacts{row_of(op, 0)}, rows_of(op.input(0)), true})};
}

Outputs list_scatter(const Context& op) {
  const Dim least = op.input_count() < 4 || op.scalar(3) == -1 ? 0 : op.size_in(3);
  return {list_of({TensorFacts{row_of(op, 0)}, least > 0 ? least : reach_of(op, 1), true})};
}

Outputs list_scatter_into(const Context& op) {
  Contents contents = with_element(op, listed(op), {row_of(op, 1)});
  contents.length = join(contents.length, reach_of(op, 2), Join::bounds);
  return {list_of(std::move(contents))};
}

Outputs list_split(const Context& op) {
  return {list_of({TensorFacts{piece_of(op, 0, 2)}, rows_of(op.input(2)), true})};
}

Outputs list_push(const Context& op) {
  Contents contents = with_element(op, listed(op), op.facts(1));
  contents.length = dim_sum(contents.length, 1);
  return {list_of(std::move(contents))};
}

Outputs list_pop(const Context& op) {
  Contents contents = listed(op);
  if (contents.length > 0) --contents.length;
  return {list_of(std::move(contents)), list_element(op, 1)};
}

Outputs list_set(const Context& op) {
  Contents contents = with_element(op, listed(op), without_values(op.facts(2)));
  if (op.attr("resize_if_index_out_of_bounds").is_true())
    contents.length = join(contents.length, reach_of(op, 1), Join::bounds);
  return {list_of(std::move(contents))};
}

Outputs list_resize(const Context& op) {
  Contents contents = listed(op);
  contents.length = op.size_in(1);
  return {list_of(std::move(contents))};
}

Outputs list_append(const Context& op) {
  Contents contents = join(listed(op), listed(op, 1), op.pass().join_mode());
  contents.length = dim_sum(listed(op).length, listed(op, 1).length);
  return {list_of(std::move(contents))};
}

Outputs list_get(const Context& op) { return {list_element(op, 2)}; }

Shape list_stack(const Context& op) {
  const Dim stated = op.attr("num_elements").integer().value_or(kUnknownDim);
  return Shape{stated >= 0 ? stated : listed(op).length} + list_element(op, 1).shape;
}

Shape list_gather(const Context& op) {
  return Shape{rows_of(op.input(1))} + list_element(op, 2).shape;
}

Outputs list_concat(const Context& op) {
  return concatenation(listed(op), op.input_count() > 1 ? element_shape_in(op, 1)
                                                        : op.attr("element_shape").shape());
}

Outputs list_length(const Context& op) { return {scalar_size(listed(op).length)}; }

Outputs list_element_shape(const Context& op) {
  const Shape element = listed(op).element.shape;
  return {element.has_rank() ? sizes_of(element) : TensorFacts()};
}

Outputs optional_from_value(const Context& op) {
  return {op.input_count() == 1 ? list_of({as_element(op.facts(0)), 1, true, true})
                                : TensorFacts{Shape::scalar()}};
}

Outputs no_value(const Context&) { return {list_of({.length = 1, .is_optional = true})}; }

Outputs optional_value(const Context& op) {
  Outputs outputs;
  for (const Shape& shape : op.attr("output_shapes").shapes()) outputs.push_back({shape});
  if (outputs.size() != 1) return outputs;
  TensorFacts value = listed(op).element;
  value.shape = refined(value.shape, outputs[0].shape);
  return {value};
}

constexpr Rule kContainerRules[] = {
    {"Stack StackV2 TensorArray TensorArrayV2 TensorArrayV3", new_store},
    {"StackPush StackPushV2", push},
    {"StackPop StackPopV2 TensorArrayRead TensorArrayReadV2 TensorArrayReadV3", stored_element},
    {"TensorArrayGrad TensorArrayGradV2 TensorArrayGradV3", gradient_array},
    {"TensorArrayWrite TensorArrayWriteV2 TensorArrayWriteV3", array_write},
    {"TensorArrayScatter TensorArrayScatterV2 TensorArrayScatterV3", array_scatter},
    {"TensorArrayUnpack", array_unpack},
    {"TensorArraySplit TensorArraySplitV2 TensorArraySplitV3", array_split},
    {"TensorArrayGather TensorArrayGatherV2 TensorArrayGatherV3", array_gather},
    {"TensorArrayPack", array_pack},
    {"TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3", array_concat},
    {"TensorArraySize TensorArraySizeV2 TensorArraySizeV3", array_size},
    {"EmptyTensorList", empty_list},
    {"TensorListReserve", reserved_list},
    {"TensorListFromTensor", list_from_tensor},
    {"TensorListScatter TensorListScatterV2", list_scatter},
    {"TensorListScatterIntoExistingList", list_scatter_into},
    {"TensorListSplit", list_split},
    {"TensorListPushBack", list_push},
    {"TensorListPopBack", list_pop},
    {"TensorListSetItem", list_set},
    {"TensorListResize", list_resize},
    {"TensorListConcatLists", list_append},
    {"TensorListGetItem", list_get},
    {"TensorListStack", list_stack},
    {"TensorListGather", list_gather},
    {"TensorListConcat TensorListConcatV2", list_concat},
    {"TensorListLength", list_length},
    {"TensorListElementShape", list_element_shape},
    {"OptionalFromValue", optional_from_value},
    {"OptionalNone", no_value},
    {"OptionalGetValue", optional_value},
    {"OptionalHasValue", scalar_output},
};

}  // namespace

std::span<const Rule> container_rules() { return kContainerRules; }

void carry_contents(const Context& op, TensorFacts& output) {
  const std::string_view name = op.typed().graph().op(op.node());
  if (name != "ZerosLike" && name != "AddN") return;
  Contents sum = listed(op);
  for (int i = 1; i < op.input_count(); ++i) {
    const Dim length = tighter(sum.length, listed(op, i).length);
    sum = join(sum, listed(op, i), op.pass().join_mode());
    sum.length = length;
  }
  sum.element = without_values(std::move(sum.element));
  sum.by_branch.clear();
  output.contents = list_of(std::move(sum)).contents;
}

}  // namespace graphplace::shapes
