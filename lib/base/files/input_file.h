#pragma once

#include <string>

#include "base/files/bytes.h"
#include "graphplace/options.h"

namespace graphplace {

// Of what is held in memory: a gzipped file's content, or a pipe's. Twice what TensorFlow reads.
inline constexpr size_t kLargestUnpacked = size_t{4} << 30;

// What a user's file holds: unpacked if it is gzipped, and as UTF-8 without a mark if it starts
// with a byte-order mark. Other content is not copied. Throws Error, which names `file`.
Bytes unpacked(Bytes content, const std::string& file);

inline Bytes read_input_file(const std::string& path) { return unpacked(Bytes::read(path), path); }

inline Bytes read_input(const Input& input) {
  return input.content ? unpacked(Bytes(*input.content), input.name) : read_input_file(input.name);
}

}  // namespace graphplace
