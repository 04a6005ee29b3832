#include "base/json/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"

namespace graphplace {
namespace {

using Kind = JsonValue::Kind;
using Token = JsonCursor::Token;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

class JsonSearch {
 public:
  JsonSearch(JsonCursor cursor, JsonTest matches) : cursor_(cursor), matches_(matches) {}

  struct Found {};

  // Throws Found at the first match.
  void search() {
    const Token token = cursor_.peek();
    if (token != Token::list && token != Token::object) {
      const JsonValue value = take_json_value(cursor_, "", "");
      return test(value.kind(), token == Token::string ? value.as_string() : "");
    }
    test(token == Token::list ? Kind::array : Kind::object, "");
    path_.emplace_back(kJsonItem);
    if (token == Token::list) {
      cursor_.for_each_item([&] { search(); });
    } else {
      cursor_.for_each_member([&](std::string_view key) {
        path_.back() = key;
        search();
      });
    }
    path_.pop_back();
  }

 private:
  void test(Kind kind, std::string_view text) const {
    if (matches_(path_, kind, text)) throw Found();
  }

  JsonCursor cursor_;
  JsonTest matches_;
  std::vector<std::string> path_;
};

}  // namespace

class JsonBuilder {
 public:
  JsonBuilder(JsonCursor& cursor, const JsonValue::Stream& stream)
      : cursor_(cursor),
        stream_(stream),
        file_(std::make_shared<const std::string>(cursor.file())) {}

  JsonValue build(std::string_view key, std::string path) {
    JsonValue root;
    root.key_ = key;
    root.path_ = std::move(path);
    read(root, 0);
    return root;
  }

 private:
  void read(JsonValue& value, int depth) {
    const Token token = cursor_.peek();
    value.file_ = file_;
    value.line_ = static_cast<int>(cursor_.line());
    switch (token) {
      case Token::null:
        return cursor_.skip_value();
      case Token::boolean:
        value.kind_ = Kind::boolean;
        value.integer_ = cursor_.take_bool() ? 1 : 0;
        return;
      case Token::string:
        value.kind_ = Kind::string;
        value.string_ = cursor_.take_string(buffer_);
        return;
      case Token::number:
        return value.set_number(cursor_.take_number());
      case Token::list:
        return read_items(value, depth);
      case Token::object:
        return read_members(value, depth);
    }
  }

  void read_items(JsonValue& list, int depth) {
    list.kind_ = Kind::array;
    const bool is_streamed = stream_.take && depth == 1 && list.key_ == stream_.key;
    size_t index = 0;
    cursor_.for_each_item([&] {
      JsonValue& item = add_child(list, "[", std::to_string(index++) + "]");
      read(item, depth + 1);
      if (!is_streamed || item.kind_ < Kind::array) return;
      stream_.take(item);
      list.children_.pop_back();
    });
  }

  void read_members(JsonValue& object, int depth) {
    object.kind_ = Kind::object;
    cursor_.for_each_member([&](std::string_view key) {
      JsonValue& member = add_child(object, object.path_.empty() ? "" : ".", key);
      member.key_ = key;
      read(member, depth + 1);
    });
    if (object.children_.size() < 2) return;
    std::vector<const JsonValue*> sorted;
    sorted.reserve(object.children_.size());
    for (const JsonValue& member : object.children_) sorted.push_back(&member);
    std::sort(sorted.begin(), sorted.end(), [](const JsonValue* a, const JsonValue* b) {
      return std::tie(a->key_, a) < std::tie(b->key_, b);
    });
    const auto twice = std::adjacent_find(sorted.begin(), sorted.end(),
                                          [](auto* a, auto* b) { return a->key_ == b->key_; });
    if (twice != sorted.end()) twice[1]->fail("this key is given twice", "keep one of the two");
  }

  // Every value holds its path, so a huge key must not be copied into each below it.
  JsonValue& add_child(JsonValue& parent, std::string_view joint, std::string_view step) const {
    constexpr size_t kUsualChildren = 4, kLongestPath = 400;
    if (parent.children_.empty()) parent.children_.reserve(kUsualChildren);
    JsonValue& child = parent.children_.emplace_back();
    if (file_->empty()) return child;  // No message will name its place.
    const std::string_view above = std::string_view(parent.path_).substr(0, kLongestPath);
    child.path_.reserve(above.size() + joint.size() + step.size());
    child.path_.append(above).append(above.size() < parent.path_.size() ? "..." : "");
    child.path_.append(joint).append(step);
    return child;
  }

  JsonCursor& cursor_;
  const JsonValue::Stream& stream_;
  std::shared_ptr<const std::string> file_;
  std::string buffer_;
};

JsonValue take_json_value(JsonCursor& cursor, std::string_view key, std::string path) {
  return JsonBuilder(cursor, {}).build(key, std::move(path));
}

JsonValue JsonValue::parse(std::string_view text, const std::string& file, const Stream& stream) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    throw Error(file, "the file is empty", "write a JSON object in it");
  }
  JsonCursor cursor(text, file);
  JsonValue root = JsonBuilder(cursor, stream).build("", "");
  cursor.require_end();
  return root;
}

bool json_has(std::string_view text, JsonTest matches) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string no_file;
  try {
    JsonSearch(JsonCursor(text, no_file), matches).search();
  } catch (const JsonSearch::Found&) {
    return true;
  } catch (const Error&) {
    return false;
  }
  return false;
}

}  // namespace graphplace
