#pragma once

#include <array>
#include <string_view>

namespace graphplace::report {

// Light enough for black text, and distinct to colour-blind eyes: Paul Tol's "light" scheme.
inline constexpr std::array<std::string_view, 8> kDeviceColours = {
    "#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00"};

}  // namespace graphplace::report
