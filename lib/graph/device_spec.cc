#include "graph/device_spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <mutex>

#include "base/name_table.h"
#include "base/text.h"

namespace graphplace {
namespace {

// The names of jobs and device types, for the life of the process.
class Symbols {
 public:
  static Symbols& instance() {
    static Symbols symbols;
    return symbols;
  }

  int32_t intern(std::string_view name) {
    const std::lock_guard lock(mutex_);
    const int32_t id = table_.find(name);
    return id != NameTable::kMissing ? id : table_.intern(storage_.emplace_back(name));
  }

  std::string_view name(int32_t id) {
    const std::lock_guard lock(mutex_);
    return id == DeviceSpec::kUnset ? std::string_view() : table_[id];
  }

 private:
  Symbols() {
    intern("CPU");
    intern("GPU");
  }

  std::mutex mutex_;
  std::deque<std::string> storage_;
  NameTable table_;
};

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

std::optional<DeviceSpec> with_index(const DeviceSpec& spec, DeviceSpec::Field field,
                                     std::string_view text) {
  if (text == "*") return spec.without(field);
  const auto index = parse_count(text);
  if (!index || *index > INT32_MAX) return std::nullopt;
  return spec.with(field, static_cast<int32_t>(*index));
}

// Adds one of the parts between slashes.
std::optional<DeviceSpec> with_part(const DeviceSpec& spec, std::string_view part, bool python) {
  const size_t colon = part.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view key = part.substr(0, colon), value = part.substr(colon + 1);
  if (key == "job") {
    if (value == "*") return spec.without(DeviceSpec::kJob);
    return is_job_name(value) ? std::optional(spec.with_job(value)) : std::nullopt;
  }
  if (key == "replica") return with_index(spec, DeviceSpec::kReplica, value);
  if (key == "task") return with_index(spec, DeviceSpec::kTask, value);

  std::string type = upper(key);
  std::string_view index = value;
  if (key == "device") {
    const size_t second = value.find(':');
    type = value.substr(0, second);
    index = second == std::string_view::npos ? "*" : value.substr(second + 1);
    if (python && is_one_of(upper(type), "CPU GPU")) type = upper(type);
  } else if (!is_one_of(python ? std::string_view(type) : key, "cpu gpu CPU GPU")) {
    return std::nullopt;
  }
  if (python && spec.has(DeviceSpec::kType)) return std::nullopt;
  // A type is named by the same rule as a job.
  if (type != "*" && !is_job_name(type)) return std::nullopt;
  const int32_t symbol = type == "*" ? DeviceSpec::kUnset : Symbols::instance().intern(type);
  return with_index(spec.with(DeviceSpec::kType, symbol), DeviceSpec::kIndex, index);
}

// Fixes "gpu0", "gpu", "cuda:0", "job=ps" and misspelt keys.
std::string fixed(std::string_view part) {
  const size_t end = part.find_first_of(":=0123456789 ");
  const std::string_view word = part.substr(0, end);
  const size_t rest = part.find_first_not_of(":= ", end);
  const std::string_view value = rest == std::string_view::npos ? "0" : part.substr(rest);
  if (word == "tpu") return fmt::format("/device:TPU:{}", value);
  const auto key =
      word == "cuda" ? "gpu" : nearest(word, {"job", "replica", "task", "device", "gpu", "cpu"});
  return fmt::format("/{}:{}", key.value_or(word), value);
}

}  // namespace

bool is_job_name(std::string_view name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, is_word);
}

std::optional<DeviceSpec> DeviceSpec::parse(std::string_view text, Syntax syntax) {
  const bool python = syntax == Syntax::python;
  if (!python && !text.empty() && text != "/" &&
      (text[0] != '/' || text.back() == '/' || text.find("//") != std::string_view::npos)) {
    return std::nullopt;
  }
  std::optional<DeviceSpec> spec = DeviceSpec();
  for (const std::string_view part : split(text, '/')) {
    if (spec) spec = with_part(*spec, part, python);
  }
  return spec;
}

std::string DeviceSpec::suggest(std::string_view text) {
  std::string guess;
  for (const std::string_view part : split(text, '/')) guess += fixed(part);
  const auto spec = parse(guess);
  return spec ? fmt::format("did you mean '{}'?", spec->to_string())
              : "write it like '/job:worker/task:0/device:GPU:0'; any part may be left out";
}

DeviceSpec DeviceSpec::with(Field field, int32_t value) const {
  DeviceSpec changed = *this;
  changed.fields_[field] = value;
  return changed;
}

DeviceSpec DeviceSpec::with_job(std::string_view name) const {
  return with(kJob, Symbols::instance().intern(name));
}

std::string_view DeviceSpec::job() const { return Symbols::instance().name(fields_[kJob]); }

std::string_view DeviceSpec::type() const { return Symbols::instance().name(fields_[kType]); }

DeviceSpec::Field DeviceSpec::last_field() const {
  Field last = kJob;
  for (const Field field : kFields) {
    if (has(field)) last = field;
  }
  return last;
}

DeviceSpec DeviceSpec::overlaid(const DeviceSpec& top) const {
  DeviceSpec result = *this;
  for (const Field field : kFields) {
    if (top.has(field)) result.fields_[field] = top[field];
  }
  return result;
}

bool DeviceSpec::satisfies(const DeviceSpec& request) const { return overlaid(request) == *this; }

std::optional<DeviceSpec::Field> DeviceSpec::conflict(const DeviceSpec& other) const {
  for (const Field field : kFields) {
    if (has(field) && other.has(field) && fields_[field] != other[field]) return field;
  }
  return std::nullopt;
}

std::string DeviceSpec::to_string() const {
  std::string text;
  if (has(kJob)) text.append("/job:").append(job());
  if (has(kReplica)) text.append("/replica:").append(std::to_string(fields_[kReplica]));
  if (has(kTask)) text.append("/task:").append(std::to_string(fields_[kTask]));
  if (has(kType) || has(kIndex)) {
    text.append("/device:").append(has(kType) ? type() : "*").append(":");
    text.append(has(kIndex) ? std::to_string(fields_[kIndex]) : "*");
  }
  return text;
}

}  // namespace graphplace
