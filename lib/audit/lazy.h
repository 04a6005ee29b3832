#pragma once

#include <memory>

namespace graphplace {

// A result that is made when it is first asked for, and then stays where it is.
template <class Value>
class Lazy {
 public:
  template <class Make>
  Value& get(const Make& make) {
    if (!value_) value_.reset(new Value(make()));  // NOLINT(modernize-make-unique): no move.
    return *value_;
  }

 private:
  std::unique_ptr<Value> value_;
};

}  // namespace graphplace
