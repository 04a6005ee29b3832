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
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace graphplace {
namespace embedded {
std::string_view layouts();
}

namespace {

namespace pb = google::protobuf;

constexpr const char* kTypeUrl = "type.googleapis.com";

std::string type_of(Container container) {
  return std::array{"tensorflow.GraphDef", "tensorflow.MetaGraphDef",
                    "tensorflow.SavedModel"}[static_cast<size_t>(container)];
}

// TensorFlow's messages, from the descriptors that the build made of schemas/proto.
class Layouts {
 public:
  static Layouts& instance() {
    static Layouts layouts;
    return layouts;
  }

  const pb::DescriptorPool& pool() const { return pool_; }

  // Null for a type that we lack.
  std::unique_ptr<pb::Message> make(const std::string& type) {
    const pb::Descriptor* descriptor = pool_.FindMessageTypeByName(type);
    return std::unique_ptr<pb::Message>(
        descriptor != nullptr ? factory_.GetPrototype(descriptor)->New() : nullptr);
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

void parse_json(std::string_view text, pb::Message& message, const std::string& place,
                Unknown unknown) {
  checked_size(text, place);
  pb::util::JsonParseOptions options;
  options.ignore_unknown_fields = unknown == Unknown::drop;
  const auto status = pb::util::JsonStringToMessage(std::string(text), &message, options);
  if (status.ok()) return;
  throw Error(
      place,
      fmt::format("not protobuf JSON for a {}: {}", std::string(message.GetDescriptor()->name()),
                  std::string(status.message())),
      "correct that key; docs/formats.md shows what JSON may hold");
}

// With maps sorted, so that the same message always gives the same bytes.
std::string serialised(const pb::Message& message, const std::string& file) {
  std::string encoded;
  {
    pb::io::StringOutputStream stream(&encoded);
    pb::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    if (!message.SerializeToCodedStream(&coded)) {
      throw Error(file, "the graph is larger than 2 GB once encoded", "use binary protobuf");
    }
  }
  return encoded;
}

// Removes what an encoding cannot hold, and notes each kind with the first place that had it.
class Pruner {
 public:
  Pruner(Encoding encoding, const std::string& file)
      : opens_any_(encoding == Encoding::json), file_(file) {}

  std::vector<std::string> losses() const {
    std::vector<std::string> texts;
    for (const auto& [what, loss] : losses_) {
      texts.push_back(
          fmt::format("{} (at {}{})", what, loss.place.empty() ? "the top" : loss.place.substr(1),
                      loss.count > 1 ? fmt::format(" and {} more", loss.count - 1) : ""));
    }
    return texts;
  }

  // Whether the message itself may stay.
  bool prune(pb::Message& message) {
    const pb::Reflection& reflection = *message.GetReflection();
    const std::string type(message.GetDescriptor()->full_name());
    const pb::UnknownFieldSet& unknown = reflection.GetUnknownFields(message);
    for (int i = 0; i < unknown.field_count(); ++i) {
      note(fmt::format("the unknown field {} of {}", unknown.field(i).number(), type));
    }
    if (!unknown.empty()) reflection.MutableUnknownFields(&message)->Clear();
    if (opens_any_ && type == "google.protobuf.Any") return prune_any(message);
    std::vector<const pb::FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const pb::FieldDescriptor* field : fields) {
      if (field->cpp_type() == pb::FieldDescriptor::CPPTYPE_MESSAGE) prune_field(message, *field);
    }
    return true;
  }

 private:
  struct Loss {
    std::string place;
    int count = 0;
  };

  void note(const std::string& what) {
    ++losses_.try_emplace(what, Loss{path_}).first->second.count;
  }

  void prune_field(pb::Message& message, const pb::FieldDescriptor& field) {
    const pb::Reflection& reflection = *message.GetReflection();
    const size_t outer = path_.size();
    const size_t named = path_.append(".").append(field.name()).size();
    if (field.is_repeated()) {
      int kept = 0;
      const int size = reflection.FieldSize(message, &field);
      for (int i = 0; i < size; ++i) {
        pb::Message& item = *reflection.MutableRepeatedMessage(&message, &field, i);
        const pb::FieldDescriptor* key = field.is_map() ? item.GetDescriptor()->field(0) : nullptr;
        const bool has_name = key != nullptr && key->type() == pb::FieldDescriptor::TYPE_STRING;
        path_.resize(named);
        path_ += fmt::format(
            "[{}]", has_name ? item.GetReflection()->GetString(item, key) : std::to_string(i));
        if (prune(item)) reflection.SwapElements(&message, &field, kept++, i);
      }
      for (; kept < size; ++kept) reflection.RemoveLast(&message, &field);
    } else if (!prune(*reflection.MutableMessage(&message, &field))) {
      reflection.ClearField(&message, &field);
    }
    path_.resize(outer);
  }

  // Text keeps an Any's bytes as they are. JSON has to spell out its fields.
  bool prune_any(pb::Message& any) {
    const pb::Reflection& reflection = *any.GetReflection();
    const pb::FieldDescriptor* value = any.GetDescriptor()->field(1);
    const std::string url = reflection.GetString(any, any.GetDescriptor()->field(0));
    if (any.ByteSizeLong() == 0) return true;
    constexpr size_t kLongestPath = 4096;  // An Any can hold an Any.
    const auto content = url.starts_with(kTypeUrl) && path_.size() < kLongestPath
                             ? Layouts::instance().make(url.substr(url.rfind('/') + 1))
                             : nullptr;
    if (content == nullptr || !content->ParseFromString(reflection.GetString(any, value)) ||
        !prune(*content)) {
      note(fmt::format("an Any of the unknown type {}", url.substr(url.rfind('/') + 1)));
      return false;
    }
    reflection.SetString(&any, value, serialised(*content, file_));
    return true;
  }

  bool opens_any_;
  const std::string& file_;
  std::string path_;
  std::map<std::string, Loss> losses_;
};

// Protobuf's C++ printer rounds the largest float up, past what its Python parser takes, and writes
// -0 as an integer, which has no sign.
std::string with_portable_floats(std::string_view json) {
  constexpr std::pair<std::string_view, std::string_view> kRespellings[] = {
      {"3.40282347e+38", "3.4028234663852886e+38"}, {" -0", " -0.0"}};
  std::string result;
  result.reserve(json.size());
  // Each value ends a line, and one inside a string would have a quote after it.
  for (std::string_view line : split(json, '\n')) {
    const bool has_comma = line.ends_with(',');
    line.remove_suffix(has_comma ? 1 : 0);
    result += line;
    for (const auto& [printed, portable] : kRespellings) {
      if (line.ends_with(printed))
        result.replace(result.size() - printed.size(), printed.size(), portable);
    }
    result += has_comma ? ",\n" : "\n";
  }
  return result;
}

}  // namespace

std::string to_wire(std::string_view content, Format format, const std::string& file) {
  const auto message = Layouts::instance().make(type_of(format.container));
  format.encoding == Encoding::json ? parse_json(content, *message, file, Unknown::refuse)
                                    : parse_text(content, *message, file);
  return serialised(*message, file);
}

std::string message_from_json(std::string_view type, std::string_view json,
                              const std::string& place, Unknown unknown) {
  const auto message = Layouts::instance().make(fmt::format("tensorflow.{}", type));
  parse_json(json, *message, place, unknown);
  return serialised(*message, place);
}

std::string from_wire(std::string_view encoded, Format format, const std::string& file,
                      std::vector<std::string>* dropped) {
  const auto refuse = [&](const std::string& cause, std::string_view or_else = "") {
    return Error(file,
                 fmt::format("cannot be written as {}: {}", encoding_name(format.encoding), cause),
                 fmt::format("write binary protobuf, which keeps every byte{}", or_else));
  };
  const std::string type = type_of(format.container);
  const auto message = Layouts::instance().make(type);
  if (!message->ParseFromArray(encoded.data(), checked_size(encoded, file))) {
    throw refuse("part of the input is not valid protobuf");
  }
  Pruner pruner(format.encoding, file);
  pruner.prune(*message);
  if (dropped != nullptr) {
    *dropped = pruner.losses();
  } else if (const auto losses = pruner.losses(); !losses.empty()) {
    throw refuse("it would lose " + listed(losses, 6),
                 ", or leave that out with `graphplace convert --drop-unknown`");
  }

  if (format.encoding == Encoding::binary) return serialised(*message, file);
  std::string text;
  if (format.encoding == Encoding::text) {
    if (!pb::TextFormat::PrintToString(*message, &text)) throw refuse("it is too large");
    return text;
  }
  pb::util::JsonPrintOptions options;
  options.add_whitespace = true;
  const std::unique_ptr<pb::util::TypeResolver> resolver(
      pb::util::NewTypeResolverForDescriptorPool(kTypeUrl, &Layouts::instance().pool()));
  const auto status =
      pb::util::BinaryToJsonString(resolver.get(), fmt::format("{}/{}", kTypeUrl, type),
                                   serialised(*message, file), &text, options);
  if (!status.ok()) throw refuse(std::string(status.message()));
  return with_portable_floats(text);
}

std::vector<std::string_view> field_names(Container container) {
  const pb::Descriptor& descriptor =
      *Layouts::instance().pool().FindMessageTypeByName(type_of(container));
  std::vector<std::string_view> names;
  for (int i = 0; i < descriptor.field_count(); ++i) {
    names.emplace_back(descriptor.field(i)->name());
    names.emplace_back(descriptor.field(i)->json_name());
  }
  return names;
}

}  // namespace graphplace
