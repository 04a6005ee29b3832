#include "tensorflow/formats/encodings/messages.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "base/error.h"
#include "tensorflow/formats/encodings/layouts.h"

namespace graphplace {
namespace pb = google::protobuf;

namespace {

// TensorFlow's messages, from the descriptors that the build made of schemas/proto.
class Descriptors {
 public:
  static Descriptors& instance() {
    static Descriptors layouts;
    return layouts;
  }

  const pb::DescriptorPool& pool() const { return pool_; }

  std::unique_ptr<pb::Message> make(const std::string& type) {
    const pb::Descriptor* descriptor = pool_.FindMessageTypeByName(type);
    return std::unique_ptr<pb::Message>(
        descriptor != nullptr ? factory_.GetPrototype(descriptor)->New() : nullptr);
  }

 private:
  Descriptors() {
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

}  // namespace

const pb::DescriptorPool& message_pool() { return Descriptors::instance().pool(); }

std::unique_ptr<pb::Message> make_message(const std::string& type) {
  return Descriptors::instance().make(type);
}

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

}  // namespace graphplace
