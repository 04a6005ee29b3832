#include "tensorflow/inspect/inspect.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/formats/meta_graph.h"

namespace graphplace::tf {
namespace {

using node_field::kKey;
using node_field::kValue;
using wire::all_bytes;
using wire::bytes_field;

std::vector<MetaGraphSummary::Tensor> read_tensors(std::string_view signature, uint32_t number) {
  enum : uint32_t { kDtype = 2, kShape = 3 };
  std::vector<MetaGraphSummary::Tensor> tensors;
  for (const std::string_view entry : all_bytes(signature, number)) {
    const std::string_view info = bytes_field(entry, kValue);
    const std::vector<std::string_view> names = tensor_names(info);
    const std::vector<std::string_view> shapes = all_bytes(info, kShape);
    tensors.push_back(
        {bytes_field(entry, kKey), joined({names.begin(), names.end()}),
         TensorType::from_number(static_cast<int64_t>(wire::varint_field(info, kDtype))).dtype,
         shapes.empty() ? Shape() : decode_shape(shapes.back())});
  }
  std::ranges::sort(tensors, [](const auto& a, const auto& b) { return a.key < b.key; });
  return tensors;
}

MetaGraphSummary::Collection read_collection(std::string_view entry) {
  constexpr std::array kKinds = {"empty", "nodes", "bytes", "integers", "floats", "messages"};
  enum : uint32_t { kIntegers = 3, kFloats = 4, kElement = 1 };
  MetaGraphSummary::Collection collection{bytes_field(entry, kKey), kKinds[0]};
  for (const wire::Field& list : wire::Fields(bytes_field(entry, kValue))) {
    if (list.number >= kKinds.size()) continue;
    collection.kind = kKinds[list.number];
    if (list.number == kIntegers) {
      wire::for_each_varint(list.bytes, kElement, [&](int64_t) { ++collection.size; });
      continue;
    }
    for (const wire::Field& element : wire::Fields(list.bytes)) {
      collection.size +=
          list.number == kFloats ? static_cast<int64_t>(element.bytes.size() / sizeof(float)) : 1;
    }
  }
  return collection;
}

}  // namespace

MetaGraphSummary summarise_meta_graph(std::string_view meta_graph) {
  enum : uint32_t { kInputs = 1, kOutputs = 2, kMethod = 3, kFileName = 2 };
  MetaGraphSummary summary{
      .tags = tags_of(meta_graph),
      .tensorflow =
          bytes_field(bytes_field(meta_graph, meta_field::kInfo), meta_field::kTensorFlowVersion),
      .functions = concrete_functions(bytes_field(meta_graph, meta_field::kObjects))};
  for (const std::string_view entry : all_bytes(meta_graph, meta_field::kSignature)) {
    const std::string_view signature = bytes_field(entry, kValue);
    summary.signatures.push_back({bytes_field(entry, kKey), bytes_field(signature, kMethod),
                                  read_tensors(signature, kInputs),
                                  read_tensors(signature, kOutputs)});
  }
  for (const std::string_view entry : all_bytes(meta_graph, meta_field::kCollection)) {
    summary.collections.push_back(read_collection(entry));
  }
  for (const std::string_view asset : all_bytes(meta_graph, meta_field::kAsset)) {
    summary.assets.push_back(bytes_field(asset, kFileName));
  }
  const auto by_name = [](const auto& a, const auto& b) { return a.name < b.name; };
  std::ranges::sort(summary.signatures, by_name);
  std::ranges::sort(summary.collections, by_name);
  return summary;
}

}  // namespace graphplace::tf
