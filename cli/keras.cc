#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "base/files/bytes.h"
#include "base/json/value.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "keras.h"
#include "progress_bar.h"
#include "subprocess.h"
#include "tensorflow/formats/format.h"

namespace graphplace::embedded {
std::string_view python_package();
}

namespace graphplace::cli {

namespace {

namespace fs = std::filesystem;

// A file without a name, which a child process can open. It lasts as long as the program.
std::string file_in_memory(std::string_view content) {
  const int file = memfd_create("graphplace", 0);
  while (file >= 0 && !content.empty()) {
    const ssize_t written = write(file, content.data(), content.size());
    if (written < 0) break;
    content.remove_prefix(written);
  }
  if (file < 0 || !content.empty()) throw std::system_error(errno, std::generic_category());
  return fmt::format("/proc/self/fd/{}", file);
}

bool is_keras(const Input& graph) {
  if (graph.content) return tf::is_keras_file(*graph.content, graph.name);
  std::error_code missing;
  // As model.save(zipped=False) leaves it.
  if (fs::exists(fs::path(graph.name) / "model.weights.h5", missing))
    return fs::exists(fs::path(graph.name) / "config.json", missing);
  return fs::is_regular_file(graph.name, missing) &&
         tf::is_keras_file(Bytes::read(graph.name).view(), graph.name);
}

// An empty entry, which `PYTHONPATH=$PYTHONPATH:...` often leaves, also means the current folder.
void drop_current_folder(const char* variable) {
  const char* list = std::getenv(variable);
  if (list == nullptr) return;
  std::vector<std::string> kept;
  for (const std::string_view folder : split(list, ':')) {
    std::error_code missing;
    if (!fs::equivalent(folder, ".", missing)) kept.emplace_back(folder);
  }
  kept.empty() ? unsetenv(variable) : setenv(variable, joined(kept, ":").c_str(), 1);
}

// The one of the environment that the program is installed in comes before the path's.
std::vector<std::string> interpreters() {
  if (const char* chosen = std::getenv("GRAPHPLACE_PYTHON"); chosen != nullptr && *chosen != '\0')
    return {chosen};
  const fs::path beside = fs::read_symlink("/proc/self/exe").replace_filename("python3");
  return fs::exists(beside) ? std::vector<std::string>{beside, "python3"}
                            : std::vector<std::string>{"python3"};
}

// As tracing/child.py reads it.
std::string order_for(const Arguments& arguments) {
  std::string text;
  JsonWriter json([&](std::string_view part) { text += part; });
  const auto field_if_given = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) json.field(key, value);
  };
  json.begin_object(kOneLine);
  json.field("modules", arguments.modules);
  json.key("request").begin_object();
  json.field("train", arguments.train);
  field_if_given("precision", arguments.precision);
  if (arguments.train) {
    field_if_given("optimizer", arguments.optimizer);
    field_if_given("loss", arguments.loss);
  }
  if (arguments.xla != arguments.no_xla) json.field("xla", arguments.xla);
  json.key("shapes").begin_object();
  for (const TensorShape& input : arguments.inputs) {
    json.field(input.tensor, transformed(input.dims, [](int64_t size) {
                 return size == TensorShape::kBatch ? std::nullopt : std::optional(size);
               }));
  }
  for (int level = 0; level < 3; ++level) json.end();
  return text;
}

Error crash_of(const std::string& file, int status, const std::string& log) {
  const Bytes printed = Bytes::read(log);
  const std::vector<std::string_view> lines = split(printed.view(), '\n');
  return {
      file,
      fmt::format("Python {} while tracing it{}",
                  WIFSIGNALED(status) ? fmt::format("was stopped ({})", strsignal(WTERMSIG(status)))
                                      : "failed",
                  lines.empty() ? "" : ": " + clipped(lines.back(), 400)),
      "see whether keras.models.load_model reads it; tracing needs Python 3.9 or later"};
}

// Nothing if that Python is missing, or has no TensorFlow.
std::optional<std::string> trace_with(const std::string& python, const Input& graph,
                                      const Arguments& arguments) {
  constexpr size_t kStages = 3;
  const std::string log = file_in_memory("");
  std::optional<Subprocess> child;
  try {
    // Python takes the archive for a script, and so leaves the current folder off its path.
    child.emplace(std::vector{python, file_in_memory(embedded::python_package()),
                              graph.content ? file_in_memory(*graph.content) : graph.name,
                              order_for(arguments)},
                  log);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) return std::nullopt;
    throw Error(python, fmt::format("cannot be run ({})", error.what()),
                "set GRAPHPLACE_PYTHON to a Python that has TensorFlow");
  }
  ProgressBar bar("Tracing");
  for (size_t stage = 0; const std::optional<std::string> line = child->read_line();) {
    // A wrapper or a start-up file of Python's may print too.
    if (!is_json_object(*line)) continue;
    const JsonValue message = JsonValue::parse(*line, python);
    if (message.find("lacks_tensorflow") != nullptr) return std::nullopt;
    if (const JsonValue* error = message.find("error"))
      throw Error(graph.name, error->as_string(), message.at("fix").as_string());
    if (message.find("graph") != nullptr) {
      std::string traced = child->read_rest();
      if (child->wait() != 0) break;
      return traced;
    }
    if (stage == 0) {
      fmt::print(stderr, "Tracing the {} step of {} with TensorFlow, in {}\n",
                 arguments.train ? "fit" : "predict", inert(graph.name), inert(python));
    }
    bar.show(stage++, kStages, message.at("stage").as_string());
  }
  throw crash_of(graph.name, child->wait(), log);
}

}  // namespace

void require_keras_flags_used(const Arguments& arguments, bool is_traced) {
  for (const char* flag : {"--optimizer", "--loss"}) {
    // In graphplace.toml, they wait for a run that needs them.
    if (!arguments.given.contains(flag) || arguments.config_places.contains(flag)) continue;
    if (!is_traced)
      throw Error(flag, "only a Keras file is compiled, and a graph has its own",
                  "leave it out, or export the model again");
    if (!arguments.train) throw Error(flag, "only training has one", "add --train");
  }
}

bool trace_if_keras(Input& graph, Arguments& arguments) {
  if (!is_keras(graph)) return false;
  require_keras_flags_used(arguments, true);
  drop_current_folder("PYTHONPATH");
  drop_current_folder("PATH");
  const std::vector<std::string> pythons = interpreters();
  for (const std::string& python : pythons) {
    std::optional<std::string> traced = trace_with(python, graph, arguments);
    if (!traced) continue;
    graph.content = std::move(traced);
    // Keras has had the last word.
    if (arguments.xla != arguments.no_xla) arguments.xla = arguments.no_xla = false;
    return true;
  }
  throw Error(
      graph.name, fmt::format("to trace a Keras file takes TensorFlow, which {} lacks", pythons[0]),
      fmt::format(
          "run `{} -m pip install tensorflow`, or set GRAPHPLACE_PYTHON to a Python that has it",
          pythons[0]));
}

}  // namespace graphplace::cli
