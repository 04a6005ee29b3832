#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/model.h"
#include "tensorflow/catalog/op_registry.h"
#include "tensorflow/functions/calls.h"

namespace graphplace::tf::functions {

// A function as a graph: a node for each argument, then the definition's nodes, then one for each
// result.
struct FunctionBody {
  Graph graph;
  std::vector<DType> argument_types, result_types;
  std::vector<bool> is_returned;     // For each argument: whether it is a result as it came.
  std::set<NodeId> control_results;  // What must run though no result needs it.

  bool hands_back_resource(size_t argument) const {
    return argument_types[argument] == DType::resource && is_returned[argument];
  }
  NodeId first_node() const { return static_cast<NodeId>(argument_types.size()); }
  NodeId first_result() const { return graph.size() - static_cast<NodeId>(result_types.size()); }
};

// Reads each function once for each set of values that its own attributes are given.
class FunctionBodies {
 public:
  FunctionBodies(const Model& model, OpRegistry& ops) : model_(model), ops_(ops) {}

  // `caller_attrs` binds the function's attributes. Throws Error if the body is broken.
  const FunctionBody& find(FunctionId function, std::string_view caller_attrs);
  // Whether it is marked so that TensorFlow does not inline it.
  bool stays_whole(FunctionId function) { return header(function).stays_whole; }

  // The value of kGpuVariantAttr for a call of it. Empty if it has no such variant.
  std::string gpu_variant(FunctionId function);

 private:
  struct Header {
    OpDef signature;
    bool stays_whole = false, is_read = false;
  };

  Header& header(FunctionId function);

  const Model& model_;
  OpRegistry& ops_;
  std::map<FunctionId, Header> headers_;
  std::map<std::pair<FunctionId, std::string>, FunctionBody> bodies_;
  std::optional<std::set<std::string_view>> gpu_interfaces_;  // Their `api_implements`.
  int64_t unfolded_bytes_ = 0;
};

// A function, and where a node names it.
struct Callee {
  std::string_view name;
  FunctionId function;   // kNoFunction if the library lacks it.
  std::string bindings;  // Its own attributes, as a NodeDef would hold them.
  std::string_view attr;
  int32_t position = 0;
  // These two are set for one that is to be inlined.
  NodeId owner = kNoNode;
  const FunctionBody* body = nullptr;
};

// From a NameAttrList.
Callee decode_callee(const FunctionLibrary& library, std::string_view reference);
// All that the callee_attrs() of a node name.
std::vector<Callee> callees_in(const FunctionLibrary& library, std::string_view op,
                               std::string_view attrs);
// The attribute, with each NameAttrList in it replaced by what `change` makes of that.
std::string with_references(const Attr& attr,
                            const std::function<std::string(std::string_view)>& change);

// The types of all these arguments, for a node with these attributes.
std::vector<DType> dtypes_of(const OpDef& op, const std::vector<ArgDef>& args,
                             std::string_view attrs);
// How many those are, without listing them.
int64_t count_tensors(const OpDef& op, std::span<const ArgDef> args, std::string_view attrs);

// Throws Error if inlining would recurse, nest too deep or pass kMostGrowth. It visits each body
// once, however often that is called.
void check_expansion(const Model& model, OpRegistry& ops, FunctionBodies& bodies,
                     Inlining inlining);

}  // namespace graphplace::tf::functions
