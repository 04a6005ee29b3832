#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"
#include "report/text/document.h"

namespace graphplace::report {

// Its class in colours.css.
std::string_view tone_name(Item::Tone tone);
// For the end of a list that was cut short.
std::string unlisted_note(size_t count);

// The static part of a page. Only what is called `markup` is taken as it is; text is escaped.
class Html {
 public:
  void add_markup(std::string_view markup) { body_ += markup; }
  void add_text(std::string_view tag, std::string_view css_class, std::string_view text);
  void add_note(std::string_view text) { add_text("p", "note", text); }
  void add_table(const Table& table);
  // Without its title.
  void add_blocks(const Section& section);
  // Closed, under its title. Nothing if it is empty.
  void add_folded(const Section& section);

  // A part of the page that the navigation lists as `label`.
  void begin_panel(std::string_view id, std::string_view label, std::string_view title);
  void end_panel() { body_ += "</section>\n"; }
  // Where the script draws; main.js lists the names.
  void add_view(std::string_view name);

  const std::string& body() const { return body_; }
  const std::string& navigation() const { return navigation_; }

 private:
  void add_item(const Item& item);

  std::string body_, navigation_;
};

// What a reader learns first.
struct Banner {
  struct Figure {
    std::string label, value, note;
    std::string subject;  // The device that it is of, if any.
  };

  std::string title;
  std::vector<std::string> context;
  // What was audited: a label, and its lines.
  std::vector<std::pair<std::string_view, std::vector<std::string>>> facts;
  Item::Tone tone = Item::Tone::quiet;
  std::string verdict;
  std::vector<Figure> figures;
};

Banner audit_banner(const Report& report, const std::vector<Finding>& findings);
// The inputs, the batch and the card.
void add_facts(const Report& report, Banner& banner);
// The fullest device, and another if that is closer to its capacity or holds more.
void add_device_figures(const Report& report, Banner& banner);
void add_banner(const Banner& banner, const std::vector<Finding>& findings, Html& html);
void add_findings(const Report& report, const std::vector<Finding>& findings, Html& html);

// Each layer's kernels in one step. Nothing for one that was not timed.
std::vector<std::optional<double>> layer_seconds(const Report& report);
// Their graph and their table.
void add_layer_views(const Report& report, Html& html);

// Each returns the page's title.
std::string add_audit_page(const Report& report, Html& html);
std::string add_diff_page(const Report& report, Html& html);

// The rest writes the JSON that a page's script reads, which data.js describes. Its texts are
// printable().

struct NodeRow {
  std::string_view name, op;
  DeviceId device;
};

void write_nodes(std::string_view key, NodeId count, const std::function<NodeRow(NodeId)>& row_of,
                 JsonWriter& json);
// What `explain` says of every node, and how to run it.
void write_answers(const Report& report, JsonWriter& json);
void write_diff_data(const Report& report, JsonWriter& json);

// The report whose layers and scopes a page draws: its own, or a diff's new side.
struct Drawn {
  explicit Drawn(const Report& page);

  const Report* report;  // Null if there is none.
  const diff::Diff* diff;
  std::vector<DeviceId> devices;  // The page's number for each of its cluster's.
};

// The number that the page has for a node of the graph that runs: its own, or its call's.
NodeId listed_node(const Report& report, NodeId node);

void write_layers(const Drawn& drawn, JsonWriter& json);
void write_map(const Drawn& drawn, JsonWriter& json);

void write_size(std::string_view key, const std::optional<Size>& size, JsonWriter& json);
// A list of the section's lines and tables.
void write_blocks(const Section& section, const std::function<std::string(std::string_view)>& shown,
                  JsonWriter& json);

// What the charts of an audit are drawn from; data.js describes it.
void write_audit_data(const Report& report, JsonWriter& json);

// Whether the step gets charts. A file may have hundreds of signatures.
bool is_offered(const MemoryAudit& audit, size_t step);

}  // namespace graphplace::report
