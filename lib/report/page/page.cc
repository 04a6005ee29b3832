// Fills in page.html.
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <map>
#include <new>

#include "base/base64.h"
#include "base/text.h"
#include "report/page/page.h"

namespace graphplace::embedded {
std::string_view page_html();
std::string_view page_styles();
std::string_view page_scripts();
std::string_view layout_library();
std::string_view layout_notice();
}  // namespace graphplace::embedded

namespace graphplace::report {
namespace {

std::string gzipped(std::string_view bytes) {
  // Higher levels take twice the time to save a tenth.
  constexpr int kLevel = 4, kGzipWindow = MAX_WBITS + 16;
  constexpr size_t kChunk = 1 << 16;
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) !=
      Z_OK)
    throw std::bad_alloc();
  std::string packed;
  std::array<Bytef, kChunk> chunk;
  for (int status = Z_OK; status == Z_OK;) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
      stream.avail_in = std::min(bytes.size(), kChunk);
      bytes.remove_prefix(stream.avail_in);
    }
    stream.next_out = chunk.data();
    stream.avail_out = kChunk;
    status = deflate(&stream, bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
    packed.append(chunk.begin(), chunk.end() - stream.avail_out);
  }
  deflateEnd(&stream);
  return packed;
}

// The element that holds the JSON: as it is, or if that is large gzipped.
std::string data_element(std::string_view json) {
  constexpr size_t kLargestPlain = 256 << 10;
  if (json.size() > kLargestPlain) {
    return R"(<script id="data" type="application/gzip">)" + to_base64(gzipped(json)) + "</script>";
  }
  std::string element = R"(<script id="data" type="application/json">)";
  // Only "<" can end the element, or start a comment that hides its end.
  for (const char& c : json) element += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return element + "</script>";
}

std::string data_of(const Report& report) {
  std::string text;
  JsonWriter json([&](std::string_view part) { text += part; });
  json.begin_object(kOneLine);
  report.diff != nullptr ? write_diff_data(report, json) : write_audit_data(report, json);
  if (const Drawn drawn(report); drawn.report != nullptr) {
    write_layers(drawn, json);
    write_map(drawn, json);
  }
  json.end();
  return text;
}

// Only a page that has layers needs it.
std::string library_element(const Report& report) {
  const Report* drawn = Drawn(report).report;
  if (drawn == nullptr || drawn->layers == nullptr) return {};
  return fmt::format("<script>\n/*\n{}*/\n{}\n</script>", embedded::layout_notice(),
                     embedded::layout_library());
}

std::string palette_css() {
  std::string css;
  for (size_t i = 0; i < kDeviceColours.size(); ++i)
    css += fmt::format(".device-{} {{ --fill: {} }}\n", i, kDeviceColours[i]);
  return css;
}

}  // namespace

void write_html(const Report& report, const Sink& sink) {
  Html html;
  const std::string title = markup_text(report.diff != nullptr ? add_diff_page(report, html)
                                                               : add_audit_page(report, html));
  html.begin_panel("search", "Search", "Why is a node where it is?");
  html.add_view("search");
  html.end_panel();
  const std::string data = data_element(data_of(report));
  const std::string palette = palette_css(), library = library_element(report);

  const std::map<std::string_view, std::string_view> slots = {{"title", title},
                                                              {"style", embedded::page_styles()},
                                                              {"navigation", html.navigation()},
                                                              {"body", html.body()},
                                                              {"script", embedded::page_scripts()},
                                                              {"data", data},
                                                              {"library", library},
                                                              {"palette", palette}};
  std::string_view rest = embedded::page_html();
  for (size_t start = 0; (start = rest.find("{{")) != std::string_view::npos;) {
    const size_t end = rest.find("}}", start);
    sink(rest.substr(0, start));
    sink(slots.at(rest.substr(start + 2, end - start - 2)));
    rest.remove_prefix(end + 2);
  }
  sink(rest);
}

}  // namespace graphplace::report
