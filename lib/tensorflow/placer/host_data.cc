#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/placer/grouper.h"

namespace graphplace::tf {
namespace {

constexpr std::string_view kListOps =
    "EmptyTensorList TensorListReserve TensorListFromTensor TensorListSplit TensorListScatter "
    "TensorListScatterV2 TensorListScatterIntoExistingList TensorListPushBack "
    "TensorListPushBackBatch TensorListPopBack TensorListStack TensorListConcat "
    "TensorListConcatV2 TensorListGetItem TensorListSetItem TensorListGather "
    "TensorListConcatLists";
// Type inference carries a full type through these.
constexpr std::string_view kTypeForwardingOps = "Identity Switch Merge Enter Exit NextIteration";
constexpr std::string_view kOtherForwardingOps =
    "RefIdentity RefSwitch _SwitchN RefMerge RefEnter RefExit RefNextIteration _Retval "
    "_DeviceRetval "
    "PartitionedCall StatefulPartitionedCall SymbolicGradient";

// From a FullTypeDef.
bool is_host_type(std::string_view full_type) {
  enum : uint32_t { kId = 1, kArgument = 2 };
  enum : uint64_t {
    kProduct = 3,
    kString = 214,
    kTensor = 1000,
    kOptional = 1002,
    kDataset = 10102,
    kRagged = 10103,
    kIterator = 10104,
    kMutexLock = 10202
  };
  for (std::vector<std::string_view> pending = {full_type}; !pending.empty();) {
    const std::string_view type = pending.back();
    pending.pop_back();
    const uint64_t id = wire::varint_field(type, kId);
    if (id == kString || id == kDataset || id == kMutexLock) return true;
    if (id == kProduct || (id >= kTensor && id <= kOptional) || id == kRagged || id == kIterator) {
      for (const std::string_view part : wire::all_bytes(type, kArgument)) pending.push_back(part);
    }
  }
  return false;
}

bool makes_host_type(const TypedGraph& typed, NodeId node) {
  const auto stated = wire::bytes_field(typed.graph().attrs(node), node_field::kFullType);
  const OpDef* op = with_catalog(typed).definition(node);
  if (!stated.empty() || op == nullptr) return is_host_type(stated);
  return std::ranges::any_of(op->host_data, [&](const std::string& attr) {
    const std::vector<std::string> types = spell_values(typed.attr(node, attr));
    return attr == "always" || std::ranges::count(types, "string") > 0;
  });
}

class VariantSearch {
 public:
  explicit VariantSearch(const TypedGraph& typed)
      : typed_(typed),
        graph_(typed.graph()),
        has_host_type_(graph_.size()),
        visited_from_(graph_.size(), kNoNode),
        answers_(graph_.size(), Answer::not_asked) {
    for (const NodeId node : graph_.order()) {
      auto inputs = graph_.data_inputs(node);
      if (!graph_.is_merge(node) && inputs.size() > 1) inputs = inputs.first(1);
      has_host_type_[node] =
          makes_host_type(typed, node) ||
          (any_has_host_type(inputs) && is_one_of(graph_.op(node), kTypeForwardingOps));
    }
  }

  bool holds_host_data(NodeId node) {
    const std::string_view op = graph_.op(node);
    const bool forwards = is_one_of(op, kTypeForwardingOps) || is_one_of(op, kOtherForwardingOps) ||
                          typed_.model().functions.find(op) != kNoFunction;
    return (forwards && any_has_host_type(graph_.inputs(node))) || reaches_host_list(node);
  }

 private:
  enum class Answer : uint8_t { not_asked, nothing_found, host, anywhere };

  bool any_has_host_type(std::span<const Port> ports) const {
    return std::ranges::any_of(ports, [&](const Port& port) { return has_host_type_[port.node]; });
  }

  bool reaches_host_list(NodeId start) {
    Answer answer = Answer::nothing_found;
    for (std::vector<NodeId> pending = {start};
         !pending.empty() && answer == Answer::nothing_found;) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (std::exchange(visited_from_[node], start) == start) continue;
      // Earlier answers keep a long chain linear.
      if (answers_[node] != Answer::not_asked) {
        answer = answers_[node];
        continue;
      }
      answer = inspect(node);
      for (const Port& input : graph_.data_inputs(node)) {
        if (typed_.type(input).dtype == DType::variant) pending.push_back(input.node);
      }
    }
    answers_[start] = answer;
    return answer == Answer::host;
  }

  Answer inspect(NodeId node) const {
    if (!is_one_of(graph_.op(node), kListOps)) return Answer::nothing_found;
    const DType element = typed_.attr(node, "element_dtype").type().dtype;
    if (element == DType::variant || element == DType::unknown) return Answer::nothing_found;
    return element == DType::string || element == DType::resource ? Answer::host : Answer::anywhere;
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  std::vector<bool> has_host_type_;
  std::vector<NodeId> visited_from_;
  std::vector<Answer> answers_;
};

}  // namespace

std::vector<NodeId> nodes_holding_host_data(const TypedGraph& typed) {
  std::optional<VariantSearch> search;
  std::vector<NodeId> nodes;
  for (const NodeId node : typed.graph().order()) {
    for (const Port& input : typed.graph().data_inputs(node)) {
      if (typed.type(input).dtype != DType::variant) continue;
      if (!search) search.emplace(typed);
      if (search->holds_host_data(node)) nodes.push_back(node);
      break;
    }
  }
  return nodes;
}

}  // namespace graphplace::tf
