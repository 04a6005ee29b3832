#include "tensorflow/xla/list_sizes.h"

#include "base/disjoint_sets.h"

namespace graphplace::tf::xla {
namespace {

bool is_on_store(ContainerAction action) {
  return action >= ContainerAction::open && action <= ContainerAction::close;
}

// The input that an op puts in as one element, if any.
std::optional<size_t> element_input(ContainerAction action) {
  if (action == ContainerAction::push || action == ContainerAction::push_back) return 1;
  if (action == ContainerAction::write || action == ContainerAction::set) return 2;
  return std::nullopt;
}

Dim stated_count(const ShapedGraph& shaped, Port tensor) {
  const auto& values = shaped.facts(tensor).values;
  return values && values->size() == 1 ? std::max(values->front(), kUnknownDim) : kUnknownDim;
}

Array larger(const Array& a, const Array& b) {
  return {Size::larger(a.size, b.size), std::max(a.elements, b.elements)};
}

}  // namespace

ListSizes::ListSizes(const Target& target, const std::vector<NodeId>& nodes) : target_(target) {
  for (const NodeId node : nodes) link(node);
  if (numbers_.empty()) return;
  for (auto& [tensor, list] : numbers_) list = find_root(parents_, list);
  for (const NodeId node : nodes) measure(node);
}

bool ListSizes::is_list(Port tensor) const {
  return target_.shaped.typed.type(tensor).dtype == DType::variant;
}

int32_t ListSizes::number(Port tensor) {
  const auto [entry, is_new] = numbers_.try_emplace(tensor, static_cast<int32_t>(parents_.size()));
  if (is_new) parents_.push_back(entry->second);
  return find_root(parents_, entry->second);
}

// Joins the tensors that are one list at different times, or lists that must be alike.
void ListSizes::link(NodeId node) {
  const Graph& graph = target_.shaped.graph();
  const Op& op = graph.record(node);
  if (op.container == ContainerAction::open) number({node, 0});
  const auto inputs = graph.data_inputs(node);
  const bool takes_first = op.container != ContainerAction::none && op.role == Role::compute &&
                           op.container != ContainerAction::sum;
  const bool gives_element = op.container == ContainerAction::get || is_on_store(op.container);
  for (int32_t slot = 0; slot < target_.shaped.typed.output_count(node); ++slot) {
    if (!is_list({node, slot})) continue;
    number({node, slot});
    if (gives_element || (takes_first && slot > 0)) continue;
    const size_t first = op.role == Role::identities ? slot : 0;
    const size_t last = op.role == Role::identities || takes_first ? first + 1 : inputs.size();
    for (size_t i = first; i < std::min(last, inputs.size()); ++i) {
      if (!is_list(inputs[i])) continue;
      const int32_t from = number(inputs[i]), to = number({node, slot});
      parents_[to] = from;
    }
  }
}

void ListSizes::measure(NodeId node) {
  const ShapedGraph& shaped = target_.shaped;
  const ContainerAction action = shaped.graph().record(node).container;
  const auto inputs = shaped.graph().data_inputs(node);
  if (action == ContainerAction::none || inputs.empty()) return;
  const bool is_handle = is_on_store(action) && action != ContainerAction::open;
  const auto found = numbers_.find({is_handle ? shaped.facts(inputs[0]).handle_of : node, 0});
  if (found == numbers_.end()) return;
  List& list = lists_[found->second];

  const Loops& loops = shaped.shapes.loops;
  if (action == ContainerAction::open || action == ContainerAction::empty) {
    list.capacity = std::max(list.capacity, stated_count(shaped, inputs.back()));
    list.depth = loops[loops.of(node)].depth;
  }
  if (const auto element = element_input(action); element && *element < inputs.size()) {
    // A few tell the size as well as all do.
    constexpr size_t kMostElements = 4;
    if (list.elements.size() < kMostElements) list.elements.push_back(inputs[*element]);
    Size runs = Size::exactly(1);
    for (LoopId loop = loops.of(node); loops[loop].depth > list.depth; loop = loops[loop].parent) {
      const Iterations& times = shaped.shapes.iterations[loop];
      runs = {saturating_product(runs.least, times.least), checked_product(runs.most, times.most)};
    }
    list.pushes += runs;
  }
  const bool takes_rows = action == ContainerAction::from_rows ||
                          action == ContainerAction::set_rows || action == ContainerAction::scatter;
  const size_t input =
      action == ContainerAction::scatter ? inputs.size() - 2 : action == ContainerAction::set_rows;
  if (takes_rows && input < inputs.size()) {
    const Dim rows = shaped.bound(inputs[input]).size_along(0);
    const Array all = plain(inputs[input]);
    list.capacity = std::max(list.capacity, rows);
    list.row = larger(
        list.row, rows <= 0 || !all.size.most
                      ? all
                      : Array{{all.size.least / rows, *all.size.most / rows}, all.elements / rows});
  }
  const bool gives = action == ContainerAction::pop || action == ContainerAction::read;
  if (gives && list.elements.empty() && shaped.typed.output_count(node) > 0 &&
      plain({node, 0}).size.most)
    list.row = larger(list.row, plain({node, 0}));
}

Array ListSizes::plain(Port tensor) const {
  const Size size = target_.sizes.of(tensor);
  const int64_t width = element_bytes(target_.shaped.typed.type(tensor).dtype).value_or(1);
  return {size, size.most.value_or(0) / std::max<int64_t>(width, 1)};
}

Array ListSizes::of(Port tensor, int depth) const {
  constexpr int kDeepestList = 4;
  const auto number = numbers_.find(tensor);
  if (number == numbers_.end()) return plain(tensor);
  const auto found = lists_.find(number->second);
  if (found == lists_.end()) return plain(tensor);
  if (depth > kDeepestList) return {Size::unknown()};

  const List& list = found->second;
  Array row = list.row;
  for (const Port& element : list.elements) row = larger(row, of(element, depth + 1));
  const Size rows = list.capacity > 0 ? Size::exactly(list.capacity) : list.pushes;
  const auto most = rows.most ? (row.size * *rows.most).most : std::nullopt;
  return {{saturating_product(row.size.least, rows.least), most},
          saturating_product(row.elements, rows.most.value_or(0))};
}

}  // namespace graphplace::tf::xla
