// Reads --size.
#include <fmt/core.h>

#include "analysis/memory/tensor_sizes.h"
#include "base/error.h"

namespace graphplace {
namespace {

std::optional<int64_t> known_bytes(const ShapedGraph& shaped, Port tensor) {
  const NodeId node = tensor.node;
  if (shaped.graph().is_variable(node)) return shaped.variable_bytes(node);
  if (hides_its_work(shaped.typed, node) || shaped.typed.output_count(node) == 0)
    return std::nullopt;
  return shaped.shape(tensor).bytes(shaped.typed.type(tensor).dtype);
}

}  // namespace

GivenSizes parse_sizes(const ShapedGraph& shaped, const std::vector<std::string>& specs) {
  const TypedGraph& typed = shaped.typed;
  const std::optional<int64_t> batch = shaped.shapes.batch;
  GivenSizes sizes;
  for (const std::string& spec : specs) {
    const std::string place = "--size " + spec;
    auto [ports, text] = parse_assignment(typed.model(), spec, place, "write NODE=512MiB");
    const bool is_per_example = text.starts_with("Bx");
    if (is_per_example && !batch) throw Error(place, "B stands for the batch", "add --batch N");
    const auto bytes = checked_product(is_per_example ? batch : 1,
                                       require_bytes(text.substr(is_per_example ? 2 : 0), place));
    if (!bytes) throw Error(place, "the size overflows 64 bits", "lower it, or the batch");
    for (const Port& port : ports) {
      if (port.slot != 0) typed.require_output(port, place);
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

}  // namespace graphplace
