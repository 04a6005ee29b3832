#include "tensorflow/formats/model_folder.h"

#include <algorithm>
#include <filesystem>

namespace graphplace::tf {
namespace fs = std::filesystem;
namespace {

const CheckpointFile* find_part(const std::vector<CheckpointFile>& parts, const std::string& name) {
  const auto found =
      std::ranges::find_if(parts, [&](const CheckpointFile& part) { return part.name == name; });
  return found == parts.end() ? nullptr : &*found;
}

bool is_copy_of(const std::string& path, const CheckpointFile* part) {
  return part != nullptr && Bytes::read(path).view() == Bytes::read(part->source).view();
}

}  // namespace

ModelFolder::ModelFolder(const GraphFile& file, Encoding encoding, bool with_weights,
                         OutputFolder& folder,
                         const std::function<void(const std::string&)>& protect)
    : file_(file),
      folder_(folder),
      graph_name_(placed_graph_name(file.format.container, encoding)),
      is_saved_model_(file.format.container == Container::saved_model),
      with_weights_(with_weights) {
  const std::vector<CheckpointFile> own = checkpoint_files(file);
  std::vector<std::string> touched = {graph_name_};
  if (with_weights) {
    weights_ = own;
    for (const CheckpointFile& part : weights_) touched.push_back(part.name);
  }
  const auto admit = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      protect(folder.path_of(name));
      folder.require_plain(name);
    }
  };
  admit(touched);
  with_weights ? plan_whole_model() : plan_graph_alone(own);
  admit(stale_);
}

bool ModelFolder::input_has_folder(const char* name) const {
  std::error_code missing;
  return file_.model.file != kStandardInput &&
         fs::is_directory(fs::absolute(file_.model.file).parent_path() / name, missing);
}

bool ModelFolder::has_earlier_graph() const {
  return std::ranges::any_of(kEncodings, [&](Encoding encoding) {
    std::error_code missing;
    return fs::exists(folder_.path_of(placed_graph_name(file_.format.container, encoding)),
                      missing);
  });
}

// What TensorFlow would load with the graph.
std::vector<std::string> ModelFolder::earlier_weights() const {
  const std::string path = folder_.path_of("");
  std::vector<std::string> names;
  if (file_.format.container == Container::graph_def) return names;
  for (const CheckpointFile& part :
       is_saved_model_ ? saved_model_parts(path) : checkpoint_parts(path, "placed"))
    names.push_back(part.name);
  // With no graph beside them, folders such as assets/ may be anything's.
  if (is_saved_model_ && !has_earlier_graph()) {
    std::erase_if(names, [&](const std::string& name) {
      return !name.starts_with("variables/") && find_part(weights_, name) == nullptr;
    });
  }
  return names;
}

void ModelFolder::plan_graph_alone(const std::vector<CheckpointFile>& own) {
  for (const std::string& name : earlier_weights()) {
    if (is_copy_of(folder_.path_of(name), find_part(own, name))) continue;
    throw Error(folder_.path_of(name),
                "belongs to another model, which a new " + graph_name_ + " beside it would spoil",
                own.empty()
                    ? "write to a new folder"
                    : "write to a new folder, or replace that model whole with --with-weights");
  }
  if (graph_name_ == "saved_model.pb") stale_.emplace_back(kFingerprintFile);
}

void ModelFolder::plan_whole_model() {
  const bool has_graph = has_earlier_graph();
  // A checkout may hold the folder, or the small index, without the data.
  const std::string prefix = is_saved_model_ ? "variables/variables" : "placed";
  const bool has_variables = find_part(weights_, prefix + ".index") != nullptr &&
                             std::ranges::any_of(weights_, [&](const CheckpointFile& part) {
                               return part.name.starts_with(prefix + ".data-");
                             });
  for (const std::string& name : earlier_weights()) {
    const CheckpointFile* replacement = find_part(weights_, name);
    // They may be the only copy of this very model's weights.
    if ((!is_saved_model_ || name.starts_with("variables/")) && !has_variables &&
        !is_copy_of(folder_.path_of(name), replacement)) {
      throw Error(folder_.path_of(name), "holds variables, and the input has none to replace them",
                  "write to a new folder; or to keep those variables, name " +
                      folder_.path_of(graph_name_) + " as the output");
    }
    if (!has_graph && !is_copy_of(folder_.path_of(name), replacement)) {
      throw Error(folder_.path_of(name),
                  "is not of this model, and has no graph to be replaced with it",
                  "remove it, or write to a new folder");
    }
    if (replacement == nullptr) stale_.push_back(name);
  }
  for (const Encoding encoding : kEncodings) {
    const std::string name = placed_graph_name(file_.format.container, encoding);
    if (name != graph_name_) stale_.push_back(name);
  }
  if (!is_saved_model_) return;
  stale_.emplace_back(kFingerprintFile);
  for (const char* name : kSavedModelFolders) {
    if (input_has_folder(name)) folder_.require_plain(name);
  }
}

OutputFile& ModelFolder::begin_graph() {
  for (const std::string& name : stale_) folder_.drop(name);
  for (const char* name : kSavedModelFolders) {
    if (is_saved_model_ && with_weights_ && input_has_folder(name)) folder_.add_folder(name);
  }
  for (const CheckpointFile& part : weights_)
    folder_.add(part.name).write(Bytes::read(part.source).view());
  return folder_.add(graph_name_);
}

}  // namespace graphplace::tf
