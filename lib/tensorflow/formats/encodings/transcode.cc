#include "tensorflow/formats/encodings/transcode.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <array>
#include <climits>
#include <memory>

#include "base/text.h"
#include "graphplace/error.h"
#include "tensorflow/formats/encodings/messages.h"

namespace graphplace::tf {
namespace {

namespace pb = google::protobuf;

int checked_size(std::string_view content, const std::string& file) {
  if (content.size() <= INT_MAX) return static_cast<int>(content.size());
  throw Error(file, "a graph past 2 GB can only be copied as it is", "write binary protobuf");
}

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

std::string from_wire(std::string_view encoded, Format format, const std::string& file,
                      std::vector<std::string>* dropped) {
  const auto refuse = [&](const std::string& cause, std::string_view or_else = "") {
    return Error(file,
                 fmt::format("cannot be written as {}: {}", encoding_name(format.encoding), cause),
                 fmt::format("write binary protobuf, which keeps every byte{}", or_else));
  };
  const pb::Descriptor& type = message_type(format.container);
  const auto message = make_message(type);
  if (!message->ParseFromArray(encoded.data(), checked_size(encoded, file))) {
    throw refuse("part of the input is not valid protobuf, or is nested more than 100 deep");
  }
  const std::vector<std::string> losses = prune(*message, format.encoding, file);
  if (dropped != nullptr) {
    *dropped = losses;
  } else if (!losses.empty()) {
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
      pb::util::NewTypeResolverForDescriptorPool(kTypeUrl, &message_pool()));
  const auto status =
      pb::util::BinaryToJsonString(resolver.get(), fmt::format("{}/{}", kTypeUrl, type.full_name()),
                                   serialised(*message, file), &text, options);
  if (!status.ok()) throw refuse(std::string(status.message()));
  return with_portable_floats(text);
}

}  // namespace graphplace::tf
