#include <fmt/core.h>

#include "tensorflow/inspect/inspect.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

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
    tensors.push_back({bytes_field(entry, kKey), joined({names.begin(), names.end()}),
                       type_field(info, kDtype).dtype,
                       shapes.empty() ? Shape() : decode_shape(shapes.back())});
  }
  std::ranges::sort(tensors, {}, &MetaGraphSummary::Tensor::key);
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

// The kinds of StructuredValue.
enum : uint32_t {
  kNone = 1,
  kReal = 11,
  kInteger = 12,
  kString = 13,
  kBool = 14,
  kShape = 31,
  kDtype = 32,
  kTensorSpec = 33,
  kTypeSpec = 34,
  kBoundedSpec = 35,
  kList = 51,
  kTuple = 52,
  kDict = 53,
  kNamedTuple = 54,
};
constexpr uint32_t kItem = 1;

std::string dtype_text(uint64_t number) {
  return dtype_name(TensorType::from_number(static_cast<int64_t>(number)).dtype);
}

std::string spell(std::string_view value, int depth);

std::string items_text(std::string_view list, int depth) {
  std::vector<std::string> items;
  for (const std::string_view item : all_bytes(list, kItem))
    items.push_back(spell(item, depth + 1));
  return joined(items);
}

std::string pairs_text(std::string_view holder, uint32_t number, int depth) {
  std::vector<std::string> pairs;
  for (const std::string_view pair : all_bytes(holder, number)) {
    pairs.push_back(
        fmt::format("{}={}", bytes_field(pair, kKey), spell(bytes_field(pair, kValue), depth + 1)));
  }
  std::ranges::sort(pairs);
  return joined(pairs);
}

// Much as Python would print it.
std::string spell(std::string_view value, int depth) {
  constexpr int kDeepest = 16;
  if (value.empty() || depth > kDeepest) return "...";
  const wire::Field field = wire::take_field(value);
  switch (field.number) {
    case kNone:
      return "None";
    case kReal: {
      double number = 0;
      std::memcpy(&number, field.raw.data() + 1, std::min(field.raw.size() - 1, sizeof number));
      return fmt::format("{}", number);
    }
    case kInteger:
      return std::to_string(static_cast<int64_t>((field.integer >> 1) ^ -(field.integer & 1)));
    case kString:
      return fmt::format("'{}'", field.bytes);
    case kBool:
      return field.integer != 0 ? "True" : "False";
    case kShape:
      return decode_shape(field.bytes).to_string();
    case kDtype:
      return dtype_text(field.integer);
    case kTensorSpec:
    case kBoundedSpec: {
      enum : uint32_t { kSpecName = 1, kSpecShape = 2, kSpecDtype = 3 };
      const std::string_view name = bytes_field(field.bytes, kSpecName);
      return fmt::format("{}{}{} {}", name, name.empty() ? "" : ": ",
                         dtype_text(wire::varint_field(field.bytes, kSpecDtype)),
                         decode_shape(bytes_field(field.bytes, kSpecShape)).to_string());
    }
    case kTypeSpec: {
      enum : uint32_t { kState = 2, kClassName = 3 };
      return std::string(bytes_field(field.bytes, kClassName)) +
             spell(bytes_field(field.bytes, kState), depth + 1);
    }
    case kList:
      return "[" + items_text(field.bytes, depth) + "]";
    case kTuple:
      return "(" + items_text(field.bytes, depth) + ")";
    case kDict:
      return "{" + pairs_text(field.bytes, kItem, depth) + "}";
    case kNamedTuple:
      return fmt::format("{}({})", bytes_field(field.bytes, kKey),
                         pairs_text(field.bytes, kValue, depth));
    default:
      return "a constant";
  }
}

// The signature is a pair: the positional arguments, and those by keyword.
std::string arguments_text(std::string_view concrete_function) {
  constexpr uint32_t kInputSignature = 3;
  const auto pair =
      all_bytes(bytes_field(bytes_field(concrete_function, kInputSignature), kTuple), kItem);
  if (pair.size() != 2) return "...";
  std::vector<std::string> parts = {items_text(bytes_field(pair[0], kTuple), 0),
                                    items_text(bytes_field(pair[0], kList), 0),
                                    pairs_text(bytes_field(pair[1], kDict), kItem, 0)};
  std::erase(parts, "");
  return joined(parts);
}

// From a SavedObjectGraph: the functions that tf.saved_model.load makes attributes of its result.
std::vector<MetaGraphSummary::Function> concrete_functions(std::string_view objects) {
  enum : uint32_t { kObject = 1, kTraces = 2, kChild = 1, kChildId = 1, kChildName = 2 };
  enum : uint32_t { kFunction = 6, kBareFunction = 8, kTraceName = 1 };
  const std::vector<std::string_view> nodes = all_bytes(objects, kObject);
  if (nodes.empty()) return {};
  std::map<std::string_view, std::string_view> traces;
  for (const std::string_view entry : all_bytes(objects, kTraces))
    traces[bytes_field(entry, kKey)] = bytes_field(entry, kValue);

  std::vector<MetaGraphSummary::Function> functions;
  for (const std::string_view child : all_bytes(nodes[0], kChild)) {
    const uint64_t id = wire::varint_field(child, kChildId);
    if (id >= nodes.size()) continue;
    for (const wire::Field& kind : wire::Fields(nodes[id])) {
      if (!kind.is_bytes(kFunction) && !kind.is_bytes(kBareFunction)) continue;
      functions.push_back({bytes_field(child, kChildName)});
      for (const std::string_view name : all_bytes(kind.bytes, kTraceName)) {
        functions.back().traces.push_back(arguments_text(traces[name]));
      }
    }
  }
  std::ranges::sort(functions, {}, &MetaGraphSummary::Function::name);
  return functions;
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
  std::ranges::sort(summary.signatures, {}, [](const auto& each) { return each.name; });
  std::ranges::sort(summary.collections, {}, &MetaGraphSummary::Collection::name);
  return summary;
}

}  // namespace graphplace::tf
