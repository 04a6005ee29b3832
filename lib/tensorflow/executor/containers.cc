#include "tensorflow/executor/containers.h"

#include <algorithm>
#include <utility>

namespace graphplace::tf {

void Containers::run(const Invocation& call) {
  const Action action = placed_.graph().record(call.node).container;
  if (action == Action::none ||
      call.inputs.size() != shaped_.typed.declared_inputs(call.node).size() ||
      call.outputs.size() < shaped_.typed.declared_outputs(call.node).size() ||
      shaped_.typed.is_assumed(call.node) || shaped_.typed.is_call(call.node)) {
    return;
  }
  if (action == Action::open) {
    // It lives until the step ends.
    call.outputs[0] = recorder_.hold(create(call, placed_.device(call.node)));
  } else if (action >= Action::empty) {
    run_list(call, action);
  } else if (made_in_.contains(call.inputs[0])) {
    run_store(call, action, call.inputs[0]);
  } else {
    recorder_.leave_out(placed_.device(call.node), {call.node, 0}, false);
  }
}

void Containers::run_store(const Invocation& call, Action action, BufferId store) {
  const NodeId maker = recorder_.tensor(store).node;
  const Attr clears_attr = shaped_.typed.attr(maker, "clear_after_read");
  const bool clears = !clears_attr || clears_attr.is_true();
  std::deque<BufferId>& items = recorder_.items(store);
  if (action == Action::open_gradient) {
    const auto key = std::pair(store, shaped_.typed.attr(call.node, "source").string());
    if (!gradient_arrays_.contains(key)) {
      const LoopPosition made_in = made_in_.at(store);
      made_in_[gradient_arrays_[key] = create(call, recorder_.device(store))] = made_in;
    }
    call.outputs[0] = recorder_.hold(gradient_arrays_[key]);
  } else if (action == Action::push) {
    keep(call, store, call.inputs[1], kUnknownDim);
    call.outputs[0] = recorder_.hold(call.inputs[1]);
  } else if (action == Action::write) {
    const NodeId array = shaped_.facts(placed_.graph().data_inputs(call.node)[0]).handle_of;
    const auto sized_by =
        array == kNoNode ? std::span<const Port>() : placed_.graph().data_inputs(array);
    const bool is_fixed =
        sized_by.size() == 1 && !shaped_.typed.attr(array, "dynamic_size").is_true();
    const Values size = is_fixed ? shaped_.facts(sized_by[0]).values.value_or(Values()) : Values();
    keep(call, store, call.inputs[2], size.size() == 1 ? size[0] : kUnknownDim);
  } else if (action == Action::scatter) {
    keep_rows(call, store, placed_.graph().op(call.node).starts_with("TensorArrayScatter") ? 2 : 1);
  } else if ((action == Action::pop || action == Action::read) && !items.empty()) {
    call.outputs[0] = clears ? items.back() : recorder_.hold(items.back());
    if (clears) items.pop_back();
  } else if (action == Action::gather) {
    const Port output{call.node, 0};
    call.outputs[0] =
        recorder_.allocate(sizes_.of(output), placed_.home(output), output, Purpose::forward);
  }
  if (action == Action::close || (action == Action::gather && clears)) clear(store);
}

void Containers::run_list(const Invocation& call, Action action) {
  if (call.outputs.empty()) return;
  const Port output{call.node, 0};
  const DeviceId device = placed_.device(call.node);
  const bool takes_list = !call.inputs.empty() && made_in_.contains(call.inputs[0]);
  if (action == Action::get || action == Action::unwrap) {
    const auto* items = takes_list ? &recorder_.items(call.inputs[0]) : nullptr;
    for (size_t i = 0; items != nullptr && i < std::min(items->size(), call.outputs.size()); ++i)
      call.outputs[i] = recorder_.hold((*items)[i]);
    return;
  }
  if (shaped_.typed.type(output).dtype != DType::variant) return;
  if (action > Action::wrap && !takes_list) return recorder_.leave_out(device, output, false);

  const bool is_new = action <= Action::wrap || action == Action::zeros;
  const BufferId list = call.outputs[0] = is_new ? create(call, device) : writable_list(call);
  const auto& contents = shaped_.facts(output).contents;
  const Dim length = contents ? contents->length : kUnknownDim;
  std::deque<BufferId>& items = recorder_.items(list);
  if (action == Action::from_rows || action == Action::set_rows) {
    keep_rows(call, list, action == Action::from_rows ? 0 : 1);
  } else if (action == Action::wrap) {
    for (const BufferId input : call.inputs) items.push_back(recorder_.hold(input));
  } else if (action == Action::push_back || action == Action::set) {
    keep(call, list, call.inputs.back(), action == Action::set ? length : kUnknownDim);
  } else if (action == Action::pop_back && !items.empty()) {
    call.outputs[1] = items.back();
    items.pop_back();
  } else if (action == Action::zeros) {
    for (const BufferId item : recorder_.items(call.inputs[0])) {
      items.push_back(recorder_.allocate(Size::exactly(recorder_.bytes_with_items(item)), device,
                                         output, Purpose::gradient));
    }
  } else if (action == Action::sum || action == Action::append) {
    // Gradients add lists that each set different items, so the sum shares them.
    for (const BufferId other : call.inputs.subspan(1)) {
      if (!made_in_.contains(other) || other == list) continue;
      for (const BufferId item : recorder_.items(other)) keep(call, list, item, length);
    }
  }
}

BufferId Containers::create(const Invocation& call, DeviceId device) {
  const BufferId container = recorder_.allocate({}, device, {call.node, 0}, Purpose::loop);
  made_in_[container] = call.position;
  recorder_.items(container);
  return container;
}

// The list in input 0, or if another node holds it too, one with the same items.
BufferId Containers::writable_list(const Invocation& call) {
  const BufferId list = call.inputs[0];
  if (recorder_.is_sole(list)) return recorder_.hold(list);
  const LoopPosition made_in = made_in_.at(list);
  const BufferId fresh = create(call, recorder_.device(list));
  made_in_[fresh] = made_in;
  for (const BufferId item : recorder_.items(list))
    recorder_.items(fresh).push_back(recorder_.hold(item));
  return fresh;
}

BufferId Containers::copy(BufferId list, DeviceId device, Port tensor) {
  if (!made_in_.contains(list)) return kDead;
  const LoopPosition made_in = made_in_.at(list);
  const BufferId fresh = recorder_.allocate({}, device, tensor, Purpose::received);
  made_in_[fresh] = made_in;
  std::deque<BufferId>& items = recorder_.items(fresh);
  for (const BufferId item : recorder_.items(list)) {
    items.push_back(recorder_.allocate(Size::exactly(recorder_.bytes_with_items(item)), device,
                                       tensor, Purpose::received));
  }
  return fresh;
}

// A container of known `length` holds no more than that, however often it is written.
void Containers::keep(const Invocation& call, BufferId container, BufferId item, Dim length) {
  const LoopPosition &now = call.position, &made_in = made_in_.at(container);
  const bool is_open = now.uncertain_depth > made_in.depth;
  const bool is_endless = now.unbounded_depth > made_in.depth;
  int64_t weight = std::max<int64_t>(now.weight / made_in.weight, 1);
  std::deque<BufferId>& items = recorder_.items(container);
  if (length > 0) {
    const int64_t share = (length - 1) / now.simulated + 1;
    weight = is_endless && recorder_.extent() == Extent::most ? share : std::min(weight, share);
    if (static_cast<int64_t>(items.size()) >= std::min(length, most_iterations_)) {
      recorder_.release(items.front());
      items.pop_front();
    }
  }
  items.push_back(recorder_.hold(item));
  // What comes from outside the loop is there only once.
  const Loops& loops = shaped_.shapes.loops;
  if (item < 0 || loops[loops.of(recorder_.tensor(item).node)].depth <= made_in.depth) return;
  if (is_open)
    recorder_.leave_out(recorder_.device(item), {call.node, 0}, !is_endless || length > 0);
  recorder_.repurpose(item, Purpose::loop);
  recorder_.weigh(item, weight);
}

// Each row is copied.
void Containers::keep_rows(const Invocation& call, BufferId container, int input) {
  const Port rows = placed_.graph().data_inputs(call.node)[input];
  const Shape& shape = shaped_.bound(rows);
  const int64_t pieces = std::clamp<int64_t>(shape.rank() > 0 ? shape[0] : 1, 1, most_iterations_);
  const Size all = sizes_.of(rows, call.position.number);
  const auto share = [&](int64_t bytes, int64_t piece) {
    return bytes / pieces + (piece < bytes % pieces ? 1 : 0);
  };
  for (int64_t i = 0; i < pieces; ++i) {
    const Size piece{share(all.least, i), all.most ? std::optional(share(*all.most, i)) : all.most};
    recorder_.items(container).push_back(
        recorder_.allocate(piece, placed_.device(call.node), rows, Purpose::loop));
  }
}

void Containers::clear(BufferId container) {
  for (const BufferId item : std::exchange(recorder_.items(container), {})) recorder_.release(item);
}

}  // namespace graphplace::tf
