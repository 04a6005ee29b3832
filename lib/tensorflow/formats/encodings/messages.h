#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tensorflow/formats/format.h"

namespace google::protobuf {
class DescriptorPool;
class Message;
}  // namespace google::protobuf

// TensorFlow's messages as the protobuf library holds them, for writing text and JSON.
namespace graphplace {

inline constexpr const char* kTypeUrl = "type.googleapis.com";

const google::protobuf::DescriptorPool& message_pool();

// Null for a type that we lack.
std::unique_ptr<google::protobuf::Message> make_message(const std::string& type);

// With maps sorted, so that the same message always gives the same bytes. `file` is for messages.
std::string serialised(const google::protobuf::Message& message, const std::string& file);

// Removes what the encoding cannot hold, and names each kind with the first place that had it.
std::vector<std::string> prune(google::protobuf::Message& message, Encoding encoding,
                               const std::string& file);

}  // namespace graphplace
