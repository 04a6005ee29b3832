#include "base/files/input_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include <array>
#include <cstdint>
#include <memory>

#include "graphplace/error.h"

namespace graphplace {
namespace {

using namespace std::string_view_literals;

struct Mark {
  std::string_view bytes;
  const char* encoding;
};

// No protobuf starts with any of these.
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::array<Mark, 4> kWideMarks = {{{"\xff\xfe\0\0"sv, "UTF-32LE"},
                                             {"\0\0\xfe\xff"sv, "UTF-32BE"},
                                             {"\xff\xfe", "UTF-16LE"},
                                             {"\xfe\xff", "UTF-16BE"}}};

std::string to_utf8(std::string_view content, const Mark& mark, const std::string& file) {
  iconv_t opened = iconv_open("UTF-8", mark.encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1)
    throw Error(file, fmt::format("this system cannot decode {}", mark.encoding),
                "save it as UTF-8");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(content.size() / 2 * 3, '\0');
  char *from = const_cast<char*>(content.data()) + mark.bytes.size(), *to = text.data();
  size_t unread = content.size() - mark.bytes.size(), room = text.size();
  iconv(converter.get(), &from, &unread, &to, &room);
  if (unread > 0) {
    throw Error(fmt::format("{}, byte {}", file, content.size() - unread),
                fmt::format("the file is marked as {}, but is damaged or truncated", mark.encoding),
                "copy it again, or save it as UTF-8");
  }
  text.resize(text.size() - room);
  return text;
}

}  // namespace

Bytes unpacked(Bytes content, const std::string& file) {
  if (is_gzip(content.view())) content = gunzip(content.view(), file);
  std::string_view view = content.view();
  // Joining files, or saving one twice, can leave several.
  while (view.starts_with(kUtf8Mark)) view.remove_prefix(kUtf8Mark.size());
  if (view.size() < content.view().size()) return content.narrowed(view);
  for (const Mark& mark : kWideMarks) {
    if (view.starts_with(mark.bytes)) return Bytes(to_utf8(view, mark, file));
  }
  return content;
}

}  // namespace graphplace
