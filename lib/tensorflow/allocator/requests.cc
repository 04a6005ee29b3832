#include "tensorflow/allocator/requests.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace graphplace::tf {

namespace {

constexpr int32_t kNoBuffer = -1;
// Tuning asks for up to this whatever the batch.
constexpr int64_t kGuards = 17 << 20;

class RequestLister {
 public:
  RequestLister(const AllocatorLoad& load, const grappler::DeclaredShapes& declared,
                AllocatorRequests& result)
      : load_(load),
        trace_(load.trace),
        declared_(declared),
        result_(result),
        own_(trace_.buffers.size(), kNoBuffer) {}

  void list() {
    list_holdings();
    auto tuning = trace_.tunings.begin();
    for (size_t i = 0; i <= trace_.events.size(); ++i) {
      for (; tuning != trace_.tunings.end() && tuning->events == i; ++tuning) list_tuning(*tuning);
      if (i < trace_.events.size()) list_event(trace_.events[i]);
    }
    for (const auto& [variable, value] : trace_.new_values) {
      const auto old = variables_.find(variable);
      // Two variables may end with one value.
      if (old == variables_.end() || value < 0 || own_[value] == kNoBuffer ||
          !is_live_[own_[value]])
        continue;
      is_live_[own_[value]] = false;
      free(old->second);
      result_.moves.emplace_back(old->second, own_[value]);
    }
    for (int32_t buffer = 0; buffer < std::ssize(is_live_); ++buffer) {
      if (!result_.buffers[buffer].is_variable) free(buffer);
    }
  }

 private:
  bool grows(Port tensor) const {
    const ShapedGraph& shaped = load_.shaped;
    const auto is_open = [&](Port each) { return !declared_.is_static(each, shaped); };
    if (tensor.slot < shaped.typed.output_count(tensor.node)) return is_open(tensor);
    return std::ranges::any_of(shaped.graph().data_inputs(tensor.node), is_open);
  }

  // Scratch space follows a kernel's operands, unless it is as large as one that is static.
  bool grows(NodeId node, int64_t scratch) const {
    const ShapedGraph& shaped = load_.shaped;
    bool has_open = false, is_like_static = false;
    const auto compare = [&](Port tensor) {
      const bool is_static = declared_.is_static(tensor, shaped);
      has_open |= !is_static;
      is_like_static |= is_static && shaped.bytes(tensor) == scratch;
    };
    std::ranges::for_each(shaped.graph().data_inputs(node), compare);
    if (shaped.typed.output_count(node) > 0) compare({node, 0});
    return has_open && !is_like_static;
  }

  int32_t add(const AllocatorRequests::Buffer& buffer, bool is_resident = false) {
    const auto id = static_cast<int32_t>(result_.buffers.size());
    result_.buffers.push_back(buffer);
    is_live_.push_back(!is_resident || buffer.is_variable);
    is_resident ? result_.residents.push_back(id) : result_.step.push_back({id, true});
    return id;
  }

  void free(int32_t buffer) {
    if (buffer == kNoBuffer || !is_live_[buffer]) return;
    is_live_[buffer] = false;
    result_.step.push_back({buffer, false});
  }

  void list_holdings() {
    // In an init step, such a variable is a buffer of the trace.
    std::unordered_set<NodeId> is_set_later;
    for (const auto& [variable, value] : trace_.new_values) {
      if (!trace_.credits.empty()) is_set_later.insert(variable);
    }
    for (const Holding& holding : load_.holdings) {
      if (holding.bytes == 0 || is_set_later.contains(holding.tensor.node)) continue;
      const bool is_variable = load_.shaped.graph().is_variable(holding.tensor.node);
      const int32_t buffer = add({.bytes = holding.bytes,
                                  .grows = holding.is_input && grows(holding.tensor),
                                  .is_variable = is_variable},
                                 !holding.is_input);
      if (is_variable) variables_[holding.tensor.node] = buffer;
    }
  }

  void list_tuning(const AllocationTrace::Tuning& tuning) {
    if (tuning.device != load_.device) return;

    const auto first = static_cast<int32_t>(result_.buffers.size());
    for (const int64_t bytes : tuning.requests)
      add({.bytes = bytes,
           .grows = bytes > kGuards && grows(tuning.node, bytes),
           .is_tuning = true});
    for (int32_t buffer = first; buffer < std::ssize(result_.buffers); ++buffer) free(buffer);
  }

  void list_event(const AllocationTrace::Event& event) {
    using Kind = AllocationTrace::Event::Kind;
    const AllocationTrace::Buffer& buffer = trace_.buffers[event.buffer];
    if (buffer.device != load_.device) return;
    int32_t& own = own_[event.buffer];
    if (event.kind == Kind::free) return free(own);
    if (event.kind == Kind::overwrite) {
      own = own_[buffer.source];
    } else if (const auto block = trace_.blocks.find(event.buffer); block != trace_.blocks.end()) {
      own = add({.bytes = std::max(buffer.bytes, block->second->most_block_bytes),
                 .grows = true,
                 .is_block = true});
    } else if (buffer.bytes > 0) {
      own = add({buffer.bytes, buffer.purpose == Purpose::scratch
                                   ? grows(buffer.tensor.node, buffer.bytes)
                                   : grows(buffer.tensor)});
    }
  }

  const AllocatorLoad& load_;
  const AllocationTrace& trace_;
  const grappler::DeclaredShapes& declared_;
  AllocatorRequests& result_;
  std::vector<int32_t> own_;  // For each buffer of the trace.
  std::vector<bool> is_live_;
  std::unordered_map<NodeId, int32_t> variables_;
};

}  // namespace

AllocatorRequests::AllocatorRequests(const AllocatorLoad& load,
                                     const grappler::DeclaredShapes& declared) {
  RequestLister(load, declared, *this).list();
}

}  // namespace graphplace::tf
