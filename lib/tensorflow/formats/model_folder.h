#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files/output_file.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::tf {

// A fingerprint is a hash of the graph that lay beside it.
inline constexpr const char* kFingerprintFile = "fingerprint.pb";

struct CheckpointFile {
  std::string source;
  std::string name;  // Relative to the folder of the placed graph.
};

// What TensorFlow expects the placed graph to be called: "placed.pb", "placed.meta" or
// "saved_model.pb", with another ending for text and JSON.
std::string placed_graph_name(Container container, Encoding encoding);

// The weights and assets that lie beside the graph, named so that they go with the placed graph.
std::vector<CheckpointFile> checkpoint_files(const GraphFile& file);

// How a model goes into a folder that may hold another. That one is replaced whole, or not at all.
class ModelFolder {
 public:
  // `protect` is given each path that will be written or removed, and throws if it is an input.
  // Throws Error if a graph would end up beside weights that are not its own. Changes nothing yet.
  ModelFolder(const GraphFile& file, Encoding encoding, bool with_weights, OutputFolder& folder,
              const std::function<void(const std::string&)>& protect);

  const std::string& graph_name() const { return graph_name_; }
  const std::vector<CheckpointFile>& weights() const { return weights_; }

  // Adds the weights and assets, and drops what is left of an earlier model. Returns the graph's
  // file, which comes last, as servers load a folder as soon as they see it.
  OutputFile& begin_graph();

 private:
  void plan_graph_alone(const std::vector<CheckpointFile>& own);
  void plan_whole_model();
  std::vector<std::string> earlier_weights() const;
  bool has_earlier_graph() const;
  bool input_has_folder(const char* name) const;

  const GraphFile& file_;
  OutputFolder& folder_;
  std::string graph_name_;
  bool is_saved_model_, with_weights_;
  std::vector<CheckpointFile> weights_;
  std::vector<std::string> stale_;
};

}  // namespace graphplace::tf
