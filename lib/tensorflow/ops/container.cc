// Tensor arrays, stacks, lists and optionals.
#include <algorithm>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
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
  op.state().has_bounds |= contents.is_written && contents.element.shape != element.shape;
  if (!contents.is_written) element.shape = refined(element.shape, contents.element.shape);
  return join(contents, {as_element(std::move(element)), contents.length, true},
              op.state().join_mode());
}

Shape row_of(const Context& op, int input) { return op.input_of_rank_at_least(input, 1).slice(1); }

// Pieces of the rows in `lengths`, if these are all alike.
Shape piece_of(const Context& op, int value, int lengths) {
  const auto sizes = op.known_values(lengths);
  if (!sizes || sizes->empty()) return Shape{kUnknownDim} + row_of(op, value);
  const auto [least, most] = std::ranges::minmax(*sizes);
  return Shape{op.between(std::max(least, kUnknownDim), std::max(most, kUnknownDim))} +
         row_of(op, value);
}

Outputs concatenation(const Contents& contents, const Shape& declared) {
  const Shape piece = refined(contents.element.shape, declared);
  return {{Shape{dim_product(contents.length, rows_of(piece))} + piece.slice(1)},
          {{contents.length}}};
}

// Arrays and stacks change in place, so their contents are kept beside the graph.

Contents stored(const Context& op) {
  const auto found = op.state().stores.find(op.facts(0).handle_of);
  return found == op.state().stores.end() ? Contents() : found->second;
}

void set_store(InferenceState& state, NodeId owner, Contents contents) {
  Contents& held = state.stores[owner];
  if (held != contents) ++state.store_changes;
  held = std::move(contents);
}

Outputs new_store(const Context& op) {
  const bool is_array = op.typed().graph().op(op.node()).starts_with("TensorArray");
  const Contents fresh{TensorFacts{op.attr("element_shape").shape()},
                       is_array ? op.size_in(0) : kUnknownDim};
  const auto found = op.state().stores.find(op.node());
  if (found == op.state().stores.end()) {
    set_store(op.state(), op.node(), fresh);
  } else if (!op.attr("dynamic_size").is_true()) {
    set_store(op.state(), op.node(), join(found->second, fresh, op.state().join_mode()));
  }
  return {{.shape = {2}, .handle_of = op.node()}, {Shape::scalar()}};
}

void store(const Context& op, TensorFacts element, Dim reach) {
  if (op.facts(0).handle_of == kNoNode || op.state().result.dead[op.node()]) return;
  Contents contents = with_element(op, stored(op), std::move(element));
  if (op.handle_attr("dynamic_size").is_true())
    contents.length = join(contents.length, reach, JoinMode::bounds);
  set_store(op.state(), op.facts(0).handle_of, std::move(contents));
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
  contents.length = join(contents.length, reach_of(op, 2), JoinMode::bounds);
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
    contents.length = join(contents.length, reach_of(op, 1), JoinMode::bounds);
  return {list_of(std::move(contents))};
}

Outputs list_resize(const Context& op) {
  Contents contents = listed(op);
  contents.length = op.size_in(1);
  return {list_of(std::move(contents))};
}

Outputs list_append(const Context& op) {
  Contents contents = join(listed(op), listed(op, 1), op.state().join_mode());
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

// Between a tensor and the list or array of its rows.
Task describe_restack(const NodeView& op) {
  constexpr int64_t kMostPieces = 1 << 16;
  const int input = op.is("TensorArrayScatterV3") ? 2 : op.is("TensorListFromTensor") ? 0 : -1;
  const Shape whole = of_rank(input < 0 ? op.output() : op.input(input), 1);
  if (whole[0] > kMostPieces) throw Unsupported{"it has more than 65,536 pieces"};
  return pieces(input < 0 ? Family::concat : Family::split,
                input < 0 ? op.moved_result() : NodeView::moved(op.dtype(input)), whole, 0,
                std::vector(whole[0], whole.slice(1)));
}

constexpr Op kList = {.reach = Reach::as_shapes_show};
constexpr Op kStack = {.traits = kUsesStore, .reach = Reach::as_shapes_show};
constexpr Op kArray = {.traits = kUsesStore | kYieldsStored, .reach = Reach::as_shapes_show};
constexpr Op kRestacks = kList.with({.traffic = Traffic::restacks, .kernel = describe_restack});
constexpr Op kArrayOpen = kArray.with({.shape = new_store, .container = ContainerAction::open});
constexpr Op kArrayGradient =
    kArray.with({.shape = gradient_array, .container = ContainerAction::open_gradient});
constexpr Op kArrayRead =
    kArray.with({.shape = stored_element, .container = ContainerAction::read});
constexpr Op kArrayWrite = kArray.with({.shape = array_write, .container = ContainerAction::write});
constexpr Op kArrayScatter =
    kArray.with({.shape = array_scatter, .container = ContainerAction::scatter});
constexpr Op kArrayGather =
    kArray.with({.shape = array_gather, .container = ContainerAction::gather});

constexpr OpRow kContainerOps[] = {
    {"Stack StackV2",
     kStack.with({.traits = kFree, .shape = new_store, .container = ContainerAction::open})},
    {"TensorArray TensorArrayV2", kArrayOpen},
    {"TensorArrayV3", kArrayOpen.with({.traits = kFree})},
    {"StackPush StackPushV2",
     kStack.with(
         {.traits = kAsynchronous | kFree, .shape = push, .container = ContainerAction::push})},
    {"StackPop StackPopV2", kStack.with({.traits = kAsynchronous | kFree | kYieldsStored,
                                         .shape = stored_element,
                                         .container = ContainerAction::pop})},
    {"TensorArrayRead TensorArrayReadV2", kArrayRead},
    {"TensorArrayReadV3", kArrayRead.with({.traits = kFree})},
    {"TensorArrayGrad TensorArrayGradV2", kArrayGradient},
    {"TensorArrayGradV3", kArrayGradient.with({.traits = kFree})},
    {"TensorArrayWrite TensorArrayWriteV2", kArrayWrite},
    {"TensorArrayWriteV3", kArrayWrite.with({.traits = kFree})},
    {"TensorArrayScatter", kArrayScatter.with({.traffic = Traffic::scatters})},
    {"TensorArrayScatterV2", kArrayScatter},
    {"TensorArrayScatterV3", kArrayScatter.with(kRestacks)},
    {"TensorArrayUnpack", kArrayScatter.with({.shape = array_unpack})},
    {"TensorArraySplit TensorArraySplitV2 TensorArraySplitV3",
     kArrayScatter.with({.shape = array_split})},
    {"TensorArrayGather TensorArrayGatherV2", kArrayGather},
    {"TensorArrayGatherV3", kArrayGather.with(kRestacks)},
    {"TensorArrayPack", kArrayGather.with({.shape = array_pack})},
    {"TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3",
     kArrayGather.with({.shape = array_concat})},
    {"TensorArraySize TensorArraySizeV2", kArray.with({.shape = array_size})},
    {"TensorArraySizeV3", kArray.with({.traits = kFree, .shape = array_size})},
    {"EmptyTensorList", kList.with({.shape = empty_list, .container = ContainerAction::empty})},
    {"TensorListReserve",
     kList.with({.traits = kFree, .shape = reserved_list, .container = ContainerAction::empty})},
    {"TensorListFromTensor",
     kRestacks.with({.shape = list_from_tensor, .container = ContainerAction::from_rows})},
    {"TensorListScatter TensorListScatterV2",
     kList.with({.shape = list_scatter, .container = ContainerAction::from_rows})},
    {"TensorListScatterIntoExistingList",
     kList.with({.shape = list_scatter_into, .container = ContainerAction::set_rows})},
    {"TensorListSplit", kList.with({.shape = list_split, .container = ContainerAction::from_rows})},
    {"TensorListPushBack",
     kList.with({.traits = kFree, .shape = list_push, .container = ContainerAction::push_back})},
    {"TensorListPopBack",
     kList.with({.traits = kFree, .shape = list_pop, .container = ContainerAction::pop_back})},
    {"TensorListSetItem",
     kList.with({.traits = kFree, .shape = list_set, .container = ContainerAction::set})},
    {"TensorListResize", kList.with({.shape = list_resize, .container = ContainerAction::append})},
    {"TensorListConcatLists",
     kList.with({.shape = list_append, .container = ContainerAction::append})},
    {"TensorListGetItem",
     kList.with({.traits = kFree, .shape = list_get, .container = ContainerAction::get})},
    {"TensorListStack", kRestacks.with({.shape = list_stack})},
    {"TensorListGather", kList.with({.shape = list_gather})},
    {"TensorListConcat TensorListConcatV2", kList.with({.shape = list_concat})},
    {"TensorListLength", kList.with({.shape = list_length})},
    {"TensorListElementShape", kList.with({.shape = list_element_shape})},
    {"OptionalFromValue",
     kList.with({.shape = optional_from_value, .container = ContainerAction::wrap})},
    {"OptionalNone", kList.with({.shape = no_value, .container = ContainerAction::empty})},
    {"OptionalGetValue",
     kList.with({.shape = optional_value, .container = ContainerAction::unwrap})},
    {"OptionalHasValue", kList.with({.shape = scalar_output})},
    {"StackClose StackCloseV2", kStack.with({.container = ContainerAction::close})},
    {"TensorArrayClose TensorArrayCloseV2 TensorArrayCloseV3",
     kArray.with({.container = ContainerAction::close})},
    {"TensorArrayGradWithShape", kArray.with({.container = ContainerAction::open_gradient})},
    {"TensorListPushBackBatch", kList},
};

}  // namespace

std::span<const OpRow> container_ops() { return kContainerOps; }

void summed_lists(const Context& op, TensorFacts& output) {
  if (op.output_dtype() != DType::variant) return;
  Contents sum = listed(op);
  for (int i = 1; i < op.input_count(); ++i) {
    const Dim length = tighter(sum.length, listed(op, i).length);
    sum = join(sum, listed(op, i), op.state().join_mode());
    sum.length = length;
  }
  sum.element = without_values(std::move(sum.element));
  sum.by_branch.clear();
  output.contents = list_of(std::move(sum)).contents;
}

}  // namespace graphplace::tf::ops
