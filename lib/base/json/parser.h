#pragma once

#include <string>
#include <string_view>

#include "base/json/cursor.h"
#include "base/json/value.h"

namespace graphplace {

// Takes the cursor's next value as a tree. `key` and `path` say where in the document it stands.
JsonValue take_json_value(JsonCursor& cursor, std::string_view key, std::string path);

}  // namespace graphplace
