#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graphplace {

// A device, or with fields left out a request for one.
class DeviceSpec {
 public:
  enum Field : uint8_t { kJob, kReplica, kTask, kType, kIndex };
  static constexpr std::array<Field, 5> kFields = {kJob, kReplica, kTask, kType, kIndex};
  static constexpr int32_t kUnset = -1;
  // The values of kType that a cluster can hold.
  static constexpr int32_t kCpu = 0, kGpu = 1;

  // TensorFlow has two parsers. Python's also takes "gpu:0" and "/device:gpu:0".
  enum class Syntax : uint8_t { runtime, python };
  static std::optional<DeviceSpec> parse(std::string_view text, Syntax syntax = Syntax::python);

  // "/device:GPU:0", for kGpu.
  static DeviceSpec first_of(int32_t type) {
    return DeviceSpec().with(kType, type).with(kIndex, 0);
  }

  // A fix for a string that did not parse: the nearest valid one if there is one.
  static std::string suggest(std::string_view text);

  // Jobs and types are interned, so every field is a number.
  int32_t operator[](Field field) const { return fields_[field]; }
  bool has(Field field) const { return fields_[field] != kUnset; }
  DeviceSpec with(Field field, int32_t value) const;
  DeviceSpec without(Field field) const { return with(field, kUnset); }
  // Its job, replica and task.
  DeviceSpec host() const { return without(kType).without(kIndex); }
  DeviceSpec with_job(std::string_view name) const;
  std::string_view job() const;
  std::string_view type() const;
  bool is_cpu() const { return fields_[kType] == kCpu; }
  bool is_gpu() const { return fields_[kType] == kGpu; }

  bool empty() const { return *this == DeviceSpec(); }
  // The most specific field that it has; kJob if it has none.
  Field last_field() const;
  // This one, with each field that `top` has taken from it.
  DeviceSpec overlaid(const DeviceSpec& top) const;
  // Whether it has every field of `request`.
  bool satisfies(const DeviceSpec& request) const;
  // The first field that both have, with different values.
  std::optional<Field> conflict(const DeviceSpec& other) const;

  // As tf.DeviceSpec prints it.
  std::string to_string() const;

  auto operator<=>(const DeviceSpec&) const = default;

 private:
  std::array<int32_t, 5> fields_ = {kUnset, kUnset, kUnset, kUnset, kUnset};
};

// TensorFlow's rule: a letter, then letters, digits and underscores.
bool is_job_name(std::string_view name);

}  // namespace graphplace
