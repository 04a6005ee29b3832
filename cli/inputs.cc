#include "inputs.h"

#include <filesystem>
#include <map>

#include "base/files/input_file.h"
#include "base/json/value.h"
#include "revision.h"
#include "tensorflow/formats/locate.h"

namespace graphplace::cli {
namespace {

bool is_file(const std::string& name) {
  std::error_code error;
  return name != "-" && std::filesystem::is_regular_file(name, error);
}

Bytes read_input(const Options& options, const std::string& name) {
  if (options.reads_revisions && names_a_revision(name)) return unpacked(read_revision(name), name);
  if (is_file(name)) return read_input_file(name);
  // A pipe can be read only once, and both sides of a diff may name it.
  static std::map<std::string, Bytes> piped;
  const auto found = piped.find(name);
  return found != piped.end() ? found->second : piped[name] = read_input_file(name);
}

}  // namespace

Catalog read_catalog(const Options& options) {
  if (!options.catalog) return Catalog::shipped(options.tensorflow);
  return Catalog::parse(read_input(options, *options.catalog).view(), *options.catalog,
                        options.tensorflow);
}

std::optional<Cluster> read_cluster(const Options& options) {
  const auto gpus =
      options.gpus ? std::optional(static_cast<int32_t>(*options.gpus)) : std::nullopt;
  if (!options.cluster) return gpus ? std::optional(Cluster::one_host(*gpus)) : std::nullopt;
  // As in --cluster "$TF_CONFIG".
  if (options.cluster->empty() ||
      (is_json_object(*options.cluster) && !is_file(*options.cluster))) {
    return Cluster::parse(*options.cluster, "--cluster", gpus);
  }
  return Cluster::parse(read_input(options, *options.cluster).view(), *options.cluster, gpus);
}

std::optional<JsonValue> read_plan_source(const Options& options) {
  if (!options.plan) return std::nullopt;
  return JsonValue::parse(read_input(options, *options.plan).view(), *options.plan);
}

std::optional<MeasuredTimes> read_profile(const Options& options) {
  if (!options.profile) return std::nullopt;
  const std::string file = std::filesystem::is_directory(*options.profile)
                               ? locate_graph(*options.profile)
                               : *options.profile;
  return MeasuredTimes::parse(read_input(options, file).view(), file);
}

std::vector<std::string> explain_arguments(const Options& options) {
  std::vector<std::string> words = {options.graph};
  const auto add = [&](const char* flag, const std::optional<std::string>& value) {
    if (value) words.insert(words.end(), {flag, *value});
  };
  add("--plan", options.plan);
  add("--cluster", options.cluster);
  if (options.gpus) add("--gpus", std::to_string(*options.gpus));
  if (options.soft) words.emplace_back("--soft");
  if (!options.tensorflow.empty()) add("--tensorflow", options.tensorflow);
  add("--catalog", options.catalog);
  add("--tags", options.tags);
  return words;
}

}  // namespace graphplace::cli
