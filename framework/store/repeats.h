#pragma once

// A step that loops over operators has lists in its trace that nobody could review. So a stretch of
// rounds whose whole numbers only count on is stored as its first two:
//
//   {"repeat": 100, "first": ["3 7 > 8"], "second": ["3 8 > 9"]}

#include <nlohmann/json_fwd.hpp>

#include "io/json_reader.h"

namespace perfgate {

nlohmann::ordered_json fold_repeats(const nlohmann::ordered_json& list);
/// Throws an Error that names the place of a repeat which is wrong, or which would take the list
/// past the limits of a file.
nlohmann::ordered_json unfold_repeats(const JsonNode& list);

}  // namespace perfgate
