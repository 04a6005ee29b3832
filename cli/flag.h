#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "analysis/diff/gate.h"
#include "base/quantities.h"
#include "base/text.h"
#include "graph/model_file.h"
#include "graphplace/options.h"

namespace graphplace::cli {

// The command line: the library's options, and what only the program needs.
struct Arguments : Options {
  std::string graph, node, format = "text";
  std::optional<std::string> other_graph, output;
  std::optional<DeviceSpec> to;
  std::optional<Encoding> encoding;
  std::optional<int64_t> depth;
  bool requested = false, list_nodes = false, with_weights = false, drop_unknown = false;
  // For a Keras file.
  std::vector<std::string> modules;
  std::string optimizer, loss;
  bool list_layers = false, all_kernels = false, no_replay = false;
  diff::Gate gate;
  // What the --old-... and the --new-... flags do to the options of their side.
  std::array<std::vector<std::function<void(Arguments&)>>, 2> sides;
  std::array<std::vector<std::function<void(Arguments&)>>, 2> sides_off;  // --new-soft=false.
  std::set<std::string, std::less<>> given;  // The flags' names, also those from `config`.
  std::optional<std::string> config;
  std::map<std::string, std::string> config_places;  // By flag: "graphplace.toml:3".
};

// What a flag does with its value.
struct Target {
  enum class Kind : uint8_t { toggle, single, repeated };
  using Store = std::function<void(Arguments&, const std::string& text, const std::string& flag)>;

  Target(Store to_store, Kind of_kind = Kind::single, std::string choices = "")
      : store(std::move(to_store)), kind(of_kind), words(std::move(choices)) {}

  // A field that takes the text as it is, or a bool.
  template <class Value, class Owner>
  Target(Value Owner::*field) {
    constexpr bool kIsToggle = std::is_same_v<Value, bool>,
                   kRepeats = std::is_same_v<Value, std::vector<std::string>>;
    kind = kIsToggle ? Kind::toggle : kRepeats ? Kind::repeated : Kind::single;
    store = [field](Arguments& arguments, const std::string& text, const std::string&) {
      if constexpr (kIsToggle) {
        arguments.*field = !text.empty();
      } else if constexpr (kRepeats) {
        (arguments.*field).push_back(text);
      } else {
        arguments.*field = text;
      }
    };
  }

  Store store;
  Kind kind;
  std::string words;  // Its choices, if it has any, separated by spaces.
};

// `parse` takes the text and the flag's name.
template <class Field, class Parse>
Target parsed(Field field, Parse parse) {
  return {
      [=](Arguments& arguments, auto& text, auto& flag) { arguments.*field = parse(text, flag); }};
}

// For a flag that may be repeated. `add` takes the text, the flag's name and the field.
template <class Field, class Add>
Target gathered(Field field, Add add) {
  return {[=](Arguments& arguments, auto& text, auto& flag) { add(text, flag, arguments.*field); },
          Target::Kind::repeated};
}

template <class Field, class Parse>
Target appended(Field field, Parse parse) {
  return gathered(field,
                  [=](auto& text, auto& flag, auto& list) { list.push_back(parse(text, flag)); });
}

template <class Number, class Field>
Target count(Field field, Number least, std::type_identity_t<Number> most) {
  return parsed(field, [=](const std::string& text, const std::string& flag) {
    const auto number = parse_count(text);
    if (number >= least && number <= most) return static_cast<Number>(number.value());
    throw Error(flag, fmt::format("'{}' is out of range, or not a whole number", text),
                most == INT64_MAX ? fmt::format("give {} or more", least)
                                  : fmt::format("give {} to {}", least, format_count(most)));
  });
}

// `words` are in the order of the enumeration. A string takes the word itself.
template <class Value, class Field>
Target choice(Field field, const std::string& words) {
  const auto parse = [=](const std::string& text, const std::string& flag) {
    const std::vector<std::string_view> choices = split(words, ' ');
    const auto found = std::ranges::find(choices, text);
    if (found == choices.end())
      throw Error(flag, fmt::format("'{}' is not a choice", text), suggest(text, choices));
    if constexpr (std::is_enum_v<Value>) {
      return static_cast<Value>(found - choices.begin());
    } else {
      return text;
    }
  };
  return {parsed(field, parse).store, Target::Kind::single, words};
}

// A flag as data, so that commands need not include CLI11.
struct Flag {
  // Without a dash, an argument after GRAPH, which is required unless it is in brackets.
  std::string names;
  std::string_view value_name;
  std::string help;
  Target target;
  bool is_of_one_side = false;
};

}  // namespace graphplace::cli
