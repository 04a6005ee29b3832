// Guesses where an op that the catalog lacks comes from.
#include "tensorflow/catalog/op_registry.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/quantities.h"
#include "base/text.h"

namespace graphplace::tf {
namespace {

struct Package {
  std::string_view name;
  std::string_view ops;     // Globs, separated by spaces.
  std::string_view module;  // Importing it registers the ops; empty if no catalog can hold them.
  std::string_view runs_on;
  std::string_view advice;  // Where there is no module.
};

constexpr Package kPackages[] = {
    {"Horovod", "Horovod*", "horovod.tensorflow"},
    {"TF Text",
     "TFText>* Sentencepiece* Wordpiece* FastWordpiece* FastBertNormalize RegexSplitWithOffsets "
     "CaseFoldUTF8 NormalizeUTF8* *TokenizeWithOffsets SentenceFragments* FindSourceOffsets "
     "CoerceToStructuredValidUTF8 ConstrainedSequence MaxSpanningTree RougeL TokenizerFromLogits",
     "tensorflow_text", "CPU"},
    {"TF Addons", "Addons>*", "tensorflow_addons"},
    {"TensorRT", "TRTEngineOp *TRTResource* GetCalibrationDataOp",
     "tensorflow.python.compiler.tensorrt.trt_convert", "GPU"},
    {"TF I/O", "IO>* Io[A-Z]*", "tensorflow_io", "CPU"},
    {"TF Decision Forests", "SimpleML*", "tensorflow_decision_forests", "CPU"},
    {"TF Recommenders Addons", "TFRA>*", "tensorflow_recommenders_addons"},
    {"ScaNN", "Scann>*", "scann", "CPU"},
    {"TensorFlow.js", "FusedDepthwiseConv2dNative Prelu", "", "",
     "none is needed for a browser; for TensorFlow, name the SavedModel that it was converted "
     "from"},
    {"tf.contrib",
     "GatherTree ImageProjectiveTransform ImageConnectedComponents BipartiteMatch AdjustHsvInYiq "
     "SingleImageRandomDotStereograms Resampler* PeriodicResample* FusedConv2DBiasActivation "
     "SparseFeatureCross* ZeroInitializer ZeroVarInitializer BytesInUse BytesLimit MaxBytesInUse "
     "*AudioV2 DecodeAudio EncodeAudio DecodeVideo DecodeLibsvm WALSCompute* MaskedMatmul "
     "Range[DE][en]code PmfToQuantizedCdf ReduceSlice* ObtainNext HyperplaneLSHProbes "
     "DecisionTree* FertileStats* TreeEnsemble* TreePredictions* GradientTrees* StatsAccumulator* "
     "QuantileAccumulator* Bigtable* BigQuery* GenerateBigQuery* GcsConfigure* IgniteDataset "
     "KafkaDataset KinesisDataset SequenceFileDataset SkipGramGenerateCandidates MPI* "
     "MapAndBatchDatasetV2",
     "", "",
     "only TensorFlow 1 runs it; if it has no GPU kernel there, pin it to the CPU in a plan"},
};

const Package* find_package(std::string_view op) {
  for (const Package& package : kPackages) {
    const auto matches = [&](std::string_view glob) { return glob_matches(glob, op); };
    if (std::ranges::any_of(split(package.ops, ' '), matches)) return &package;
  }
  return nullptr;
}

std::string release_with(std::string_view op) {
  for (const Catalog& catalog : Catalog::all_shipped()) {
    if (catalog.find(op)) return catalog.release();
  }
  return {};
}

}  // namespace

std::string unknown_op_fix(std::string_view op, const Catalog& catalog) {
  if (const std::string release = release_with(op); !release.empty()) {
    return fmt::format("pass --tensorflow {} if the job runs on that release", release);
  }
  const std::string load = "load its real kernels with --catalog FILE (docs/reference/files.md)";
  const Package* package = find_package(op);
  if (package == nullptr) {
    return suggest(op, catalog.op_names(), load + ", or pin it to the CPU in a plan");
  }
  if (package->module.empty()) return std::string(package->advice);
  std::string exported = fmt::format("{}, exported with --load {}", load, package->module);
  if (package->runs_on.empty()) return exported;
  return "none is needed for its device; for its types and attributes, " + exported;
}

std::string_view only_device_of(std::string_view op) {
  const Package* package = find_package(op);
  return package != nullptr ? package->runs_on : "";
}

std::string guess_package(std::string_view op) {
  if (const std::string release = release_with(op); !release.empty()) {
    return "TensorFlow " + release;
  }
  const Package* package = find_package(op);
  if (package != nullptr) return std::string(package->name);
  // Packages are asked to name their ops "Package>Op".
  return std::string(op.substr(0, op.find('>') == std::string_view::npos ? 0 : op.find('>')));
}

std::vector<Diagnostic> unknown_op_warnings(const UnknownOps& ops, const Catalog& catalog) {
  std::map<std::string, std::vector<std::string>> by_package;
  for (const auto& op : ops) by_package[guess_package(op.first)].emplace_back(op.first);
  std::vector<Diagnostic> warnings;
  for (const auto& [package, names] : by_package) {
    Diagnostic warning{.code = "unknown_op", .fix = unknown_op_fix(names[0], catalog)};
    for (const std::string& name : names) {
      warning.nodes.insert(warning.nodes.end(), ops.at(name).begin(), ops.at(name).end());
    }
    constexpr size_t kNamesShown = 8;
    const std::string_view only = only_device_of(names[0]);
    warning.message =
        fmt::format("{} lacks {}{}; assumed to run on {} ({})", catalog.describe(),
                    listed(names, kNamesShown), package.empty() ? "" : ", probably from " + package,
                    only.empty() ? "CPU and GPU" : fmt::format("the {} only", only),
                    counted(static_cast<int64_t>(warning.nodes.size()), "node"));
    warnings.push_back(std::move(warning));
  }
  return warnings;
}

}  // namespace graphplace::tf
