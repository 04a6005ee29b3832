#include "analysis/memory/tensor_sizes.h"

#include <fmt/core.h>

#include "graphplace/error.h"

namespace graphplace {

namespace {

std::optional<int64_t> known_bytes(const ShapedGraph& shaped, Port tensor) {
  const NodeId node = tensor.node;
  if (shaped.graph().is_variable(node)) return shaped.variable_bytes(node);
  if (shaped.typed.hides_its_work(node) || shaped.typed.output_count(node) == 0)
    return std::nullopt;
  return shaped.shape(tensor).bytes(shaped.typed.type(tensor).dtype);
}

}  // namespace

GivenSizes resolve_sizes(const ShapedGraph& shaped, const std::vector<TensorBytes>& given) {
  const std::optional<int64_t> batch = shaped.shapes.batch;
  GivenSizes sizes;
  for (const auto& [name, each, is_per_example] : given) {
    const std::string place = "--size " + name;
    const std::vector<Port> ports = find_tensors(shaped.typed.model(), name, place);
    if (is_per_example && !batch) throw Error(place, "B stands for the batch", "add --batch N");
    const auto bytes = checked_product(is_per_example ? batch : 1, each);
    if (!bytes) throw Error(place, "the size overflows 64 bits", "lower it, or the batch");
    for (const Port& port : ports) {
      if (port.slot != 0) shaped.typed.require_output(port, place);
      if (const auto known = known_bytes(shaped, port)) {
        throw Error(place,
                    fmt::format("the graph already says that it is {}", format_bytes(*known)),
                    "drop the flag; it is for sizes that the graph leaves open");
      }
      sizes[port] = *bytes;
    }
  }
  return sizes;
}

TensorSizes::TensorSizes(const ShapedGraph& shaped, const GivenSizes& given)
    : shaped_(shaped), given_(given), sizes_(shaped.typed.tensor_count()) {
  shaped.typed.framework().size_tensors(shaped, *this);
}

Size TensorSizes::of(Port tensor, int64_t iteration) const {
  const Size size = of(tensor);
  if (size.is_exact()) return size;
  const auto found = shaped_.shapes.bytes_by_iteration.find(shaped_.typed.tensor(tensor));
  if (found == shaped_.shapes.bytes_by_iteration.end()) return size;
  return Size::exactly(std::prev(found->second.upper_bound(iteration))->second);
}

std::optional<int64_t> TensorSizes::given(Port tensor) const {
  const auto found = given_.find(tensor);
  return found == given_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace graphplace
