// AccumulateNV2 and ParallelConcat have no kernels: TensorFlow expands them into ops that do.
#include "base/text.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/functions/rewrites.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::functions {
namespace {

Port add_part(WorkGraph& work, NodeId node, std::string_view op, std::vector<Port> inputs,
              std::string attrs) {
  return {work.add_helper(
      node, {work.new_name(node, "Internal"), op, std::move(inputs), std::move(attrs), node})};
}

void hand_over(WorkGraph& work, NodeId node, std::string_view op, const std::vector<Port>& inputs,
               std::string attrs) {
  const NodeId result = work.replace(node, op, inputs, std::move(attrs));
  work.redirect(node, std::vector<Port>{{result}}, result);
}

std::vector<Port> with_waits(std::vector<Port> data, const std::vector<Port>& control) {
  data.insert(data.end(), control.begin(), control.end());
  return data;
}

}  // namespace

std::vector<bool> in_parallel_loops(const WorkGraph& work) {
  // A node's frame is named by the Enter through which the search reached it.
  std::vector<NodeId> frame(work.size(), kNoNode), outer(work.size(), kNoNode);
  std::vector<bool> reached(work.size()), result(work.size());
  std::vector<NodeId> queue = nodes_where(
      work, [&](NodeId node) { return work[node].inputs.empty() && work[node].waits_for.empty(); });
  for (size_t next = 0; next < queue.size(); ++next) {
    const NodeId node = queue[next];
    NodeId inside = frame[node];
    if (inside != kNoNode) {
      result[node] = find_attr(work[inside].attrs, "parallel_iterations").integer() != 1;
      if (is_one_of(work[node].op, "Exit RefExit")) inside = outer[inside];
    }
    for (const Lowering::Edge& edge : work.consumers(node)) {
      if (reached[edge.consumer]) continue;
      reached[edge.consumer] = true;
      outer[edge.consumer] = inside;
      frame[edge.consumer] =
          is_one_of(work[edge.consumer].op, "Enter RefEnter") ? edge.consumer : inside;
      queue.push_back(edge.consumer);
    }
  }
  return result;
}

void expand_accumulate(WorkGraph& work, NodeId node, bool in_parallel_loop) {
  const std::vector<Port> inputs = work.data_inputs(node), waits = work.control_inputs(node);
  const DType dtype = find_attr(work[node].attrs, "T").type().dtype;
  const std::string typed = type_attr(dtype);
  if (in_parallel_loop) {
    return hand_over(work, node, "AddN", with_waits(inputs, waits),
                     typed + integer_attr("N", std::ssize(inputs)));
  }
  const std::string named = encode_attr("var_name", encode_string(work[node].name));
  const Port sum = add_part(work, node, "TemporaryVariable", {},
                            type_attr(dtype, "dtype") + named + shape_attr({0}));
  const Port shape = add_part(work, node, "Shape", {inputs[0]}, typed);
  const Port zero = add_part(
      work, node, "Const", {},
      type_attr(dtype, "dtype") + encode_attr("value", encode_tensor(dtype, Shape::scalar())));
  const Port zeros = add_part(work, node, "Fill", {shape, zero}, typed);
  std::vector<Port> last = {add_part(work, node, "Assign", with_waits({sum, zeros}, waits),
                                     typed + encode_attr("validate_shape", encode_bool(false)))};
  for (const Port& input : inputs) {
    last.push_back(after(add_part(work, node, "AssignAdd", {last[0], input}, typed).node));
  }
  hand_over(work, node, "DestroyTemporaryVariable", last, typed + named);
}

void expand_parallel_concat(WorkGraph& work, NodeId node) {
  const DType dtype = find_attr(work[node].attrs, "T").type().dtype;
  std::vector<Port> last = {
      add_part(work, node, "_ParallelConcatStart", work.control_inputs(node),
               type_attr(dtype, "dtype") +
                   encode_attr("shape", find_attr(work[node].attrs, "shape").encoded()))};
  int64_t row = 0;
  for (const Port& input : work.data_inputs(node)) {
    last.push_back(after(add_part(work, node, "_ParallelConcatUpdate", {last[0], input},
                                  type_attr(dtype) + integer_attr("loc", row++))
                             .node));
  }
  hand_over(work, node, "Identity", last, type_attr(dtype));
}

}  // namespace graphplace::tf::functions
