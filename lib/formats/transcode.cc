#include "formats/transcode.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "base/error.h"
#include "base/json_value.h"

namespace graphplace {
namespace embedded {
std::string_view layouts();
}

namespace {

namespace pb = google::protobuf;

// TensorFlow's messages, from the descriptors that the build made of schemas/proto.
class Layouts {
 public:
  static Layouts& instance() {
    static Layouts layouts;
    return layouts;
  }

  const pb::Descriptor& describe(Container container) const {
    constexpr std::array kNames = {"tensorflow.GraphDef", "tensorflow.MetaGraphDef",
                                   "tensorflow.SavedModel"};
    return *pool_.FindMessageTypeByName(kNames[static_cast<size_t>(container)]);
  }

  std::unique_ptr<pb::Message> make(Container container) {
    return std::unique_ptr<pb::Message>(factory_.GetPrototype(&describe(container))->New());
  }

 private:
  Layouts() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
    pb::SetLogHandler(nullptr);  // We report each failure ourselves.
#endif
    const std::string_view encoded = embedded::layouts();
    pb::FileDescriptorSet files;
    if (!files.ParseFromArray(encoded.data(), static_cast<int>(encoded.size()))) {
      throw std::logic_error("the embedded message layouts are damaged");
    }
    for (const pb::FileDescriptorProto& file : files.file()) pool_.BuildFile(file);
  }

  pb::DescriptorPool pool_;
  pb::DynamicMessageFactory factory_;
};

struct FirstError : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int at_line, int at_column, const std::string& text) override {
#else
  void RecordError(int at_line, int at_column, absl::string_view text) override {
#endif
    if (!message.empty()) return;
    line = at_line + 1;
    column = at_column + 1;
    message = std::string(text);
  }

  int line = 0, column = 0;
  std::string message;
};

int checked_size(std::string_view content, const std::string& file) {
  if (content.size() <= INT_MAX) return static_cast<int>(content.size());
  throw Error(file, "text and JSON graphs are limited to 2 GB", "use binary protobuf");
}

void parse_text(std::string_view text, pb::Message& message, const std::string& file) {
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(100);
  pb::io::ArrayInputStream stream(text.data(), checked_size(text, file));
  if (parser.Parse(&stream, &message)) return;

  const size_t last = text.find_last_not_of(" \t\r\n");
  const bool at_end = error.line > std::count(text.begin(), text.begin() + last, '\n');
  throw Error(fmt::format("{}:{}:{}", file, error.line, error.column),
              "not valid text protobuf: " + error.message,
              at_end ? "correct the last line; if the file is truncated, copy it again"
                     : "correct it there");
}

void parse_json(std::string_view text, pb::Message& message, const std::string& file) {
  checked_size(text, file);
  // Protobuf's own syntax errors name no line.
  check_json_syntax(text, file);
  const auto status = pb::util::JsonStringToMessage(std::string(text), &message);
  if (status.ok()) return;
  throw Error(file, "not protobuf JSON for this container: " + std::string(status.message()),
              "correct that key; in protobuf JSON, string attributes are base64");
}

}  // namespace

std::string to_wire(std::string_view content, Format format, const std::string& file) {
  const auto message = Layouts::instance().make(format.container);
  (format.encoding == Encoding::json ? parse_json : parse_text)(content, *message, file);
  std::string encoded;
  {
    pb::io::StringOutputStream stream(&encoded);
    pb::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    if (!message->SerializeToCodedStream(&coded)) {
      throw Error(file, "the graph is larger than 2 GB once encoded", "use binary protobuf");
    }
  }
  return encoded;
}

std::string from_wire(std::string_view encoded, Format format, const std::string& file) {
  const auto refuse = [&](const std::string& cause) {
    return Error(file,
                 fmt::format("cannot be written as {}: {}", encoding_name(format.encoding), cause),
                 "write binary protobuf, which keeps every byte");
  };
  const auto message = Layouts::instance().make(format.container);
  if (!message->ParseFromArray(encoded.data(), checked_size(encoded, file))) {
    throw refuse("part of the input is not valid protobuf");
  }
  const size_t whole = message->ByteSizeLong();
  message->DiscardUnknownFields();
  if (message->ByteSizeLong() != whole) {
    throw refuse("the input has fields that the shipped message layouts do not name");
  }

  std::string text;
  if (format.encoding == Encoding::text) {
    if (!pb::TextFormat::PrintToString(*message, &text)) throw refuse("it is too large");
    return text;
  }
  pb::util::JsonPrintOptions options;
  options.add_whitespace = true;
  const auto status = pb::util::MessageToJsonString(*message, &text, options);
  if (!status.ok()) throw refuse(std::string(status.message()));
  return text;
}

std::vector<std::string_view> field_names(Container container) {
  const pb::Descriptor& descriptor = Layouts::instance().describe(container);
  std::vector<std::string_view> names;
  for (int i = 0; i < descriptor.field_count(); ++i) {
    names.emplace_back(descriptor.field(i)->name());
    names.emplace_back(descriptor.field(i)->json_name());
  }
  return names;
}

}  // namespace graphplace
