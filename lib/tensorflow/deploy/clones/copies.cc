// The names and attributes that set a clone's copy of a node apart from the original.

#include <fmt/core.h>

#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/deploy/clones/clones.h"

namespace graphplace::tf::deploy {

std::string name_in_clone(int32_t clone, std::string_view name) {
  return fmt::format("clone_{}/{}", clone, name);
}

NodeId add_to_clone(Draft& draft, NodeId original, Origin::Kind kind, int32_t clone) {
  const Draft::Node& node = draft[original];
  Draft::Node copy{.op = node.op, .device = node.device, .attrs = node.attrs, .position = original};
  copy.origin = {.kind = kind, .clone = static_cast<int16_t>(clone), .source = node.origin.source};
  const NodeId id = draft.add(name_in_clone(clone, node.name), std::move(copy));
  const auto rename = [&](std::string_view attr) {
    const std::string_view name = draft.attr(id, attr).string();
    if (!name.empty()) draft.set_attr(id, attr, encode_string(name_in_clone(clone, name)));
  };
  if (kind == Origin::Kind::mirror) {
    rename("shared_name");
  } else if (node.op.ends_with("Enter") || is_container_op(node.op)) {
    // Clones share no frame, array or stack.
    for (const char* attr : {"frame_name", "tensor_array_name", "stack_name"}) rename(attr);
  } else if (is_random_op(node.op) || node.op.starts_with("CudnnRNN")) {
    // With one seed they would all drop out the same units.
    const auto seed = static_cast<uint64_t>(draft.attr(id, "seed2").integer().value_or(0));
    if (seed != 0 || draft.attr(id, "seed").integer().value_or(0) != 0)
      draft.set_attr(id, "seed2", wire::encode_varint(attr_field::kInteger, seed + clone));
  }
  return id;
}

void forget_sizes(Draft& draft, NodeId node, bool splits_fixed_batch) {
  draft.forget_shapes(node);
  if (!splits_fixed_batch) return;
  if (draft[node].op.starts_with("TensorArray")) draft.set_attr(node, "element_shape", "");
  if (draft[node].op != "OptionalGetValue") return;
  std::string shapes;
  for (const Shape& shape : draft.attr(node, "output_shapes").shapes()) {
    const Shape open = shape.has_rank() ? Shape::of_rank(shape.rank()) : shape;
    shapes += wire::encode_bytes(attr_field::kShape, encode_shape(open));
  }
  draft.set_attr(node, "output_shapes", wire::encode_bytes(attr_field::kList, shapes));
}

}  // namespace graphplace::tf::deploy
