#include "placer/host_data.h"

#include <array>
#include <optional>
#include <utility>

#include "base/text.h"

namespace graphplace {
namespace {

constexpr std::string_view kListOps =
    "EmptyTensorList TensorListReserve TensorListFromTensor TensorListSplit TensorListScatter "
    "TensorListScatterV2 TensorListScatterIntoExistingList TensorListPushBack "
    "TensorListPushBackBatch TensorListPopBack TensorListStack TensorListConcat "
    "TensorListConcatV2 TensorListGetItem TensorListSetItem TensorListGather "
    "TensorListConcatLists";
constexpr std::string_view kForwardingOps =
    "Identity RefIdentity Switch RefSwitch _SwitchN Merge RefMerge Enter RefEnter Exit RefExit "
    "NextIteration RefNextIteration _Retval _DeviceRetval";

class VariantSearch {
 public:
  explicit VariantSearch(const TypedGraph& typed)
      : typed_(typed), graph_(typed.graph()), visited_from_(graph_.size(), kNoNode) {
    for (auto& answers : answers_) answers.resize(graph_.size(), Answer::not_asked);
  }

  bool holds_host_data(NodeId start) {
    const bool forwards = is_one_of(graph_.op(start), kForwardingOps);
    std::vector<Answer>& answers = answers_[forwards ? 1 : 0];
    Answer answer = Answer::nothing_found;
    for (std::vector<NodeId> pending = {start};
         !pending.empty() && answer == Answer::nothing_found;) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (std::exchange(visited_from_[node], start) == start) continue;
      // Earlier answers keep a long chain linear.
      if (answers[node] != Answer::not_asked) {
        answer = answers[node];
        continue;
      }
      answer = inspect(node, forwards);
      for (const Port& input : graph_.data_inputs(node)) {
        if (typed_.type(input).dtype == DType::variant) pending.push_back(input.node);
      }
    }
    answers[start] = answer;
    return answer == Answer::host;
  }

 private:
  enum class Answer : uint8_t { not_asked, nothing_found, host, anywhere };

  Answer inspect(NodeId node, bool datasets_count) const {
    if (datasets_count && is_dataset_op(typed_, node)) return Answer::host;
    if (!is_one_of(graph_.op(node), kListOps)) return Answer::nothing_found;
    const DType element = typed_.attr(node, "element_dtype").type().dtype;
    if (element == DType::variant || element == DType::unknown) return Answer::nothing_found;
    return element == DType::string || element == DType::resource ? Answer::host : Answer::anywhere;
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  std::vector<NodeId> visited_from_;
  std::array<std::vector<Answer>, 2> answers_;
};

}  // namespace

bool is_dataset_op(const TypedGraph& typed, NodeId node) {
  if (typed.output_count(node) != 1 || typed.type({node, 0}).dtype != DType::variant) return false;
  const std::string_view op = typed.graph().op(node);
  const std::string_view unnumbered = op.substr(0, op.find_last_not_of("0123456789") + 1);
  return op.ends_with("Dataset") || op == "DatasetFromGraph" ||
         (unnumbered != op && unnumbered.ends_with("DatasetV"));
}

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

}  // namespace graphplace
