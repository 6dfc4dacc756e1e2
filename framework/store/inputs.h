#pragma once

// The kinds of file that `perfgate report` reads, each turned into results.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "store/results_file.h"

namespace perfgate {

/// A file's results, and its name for errors.
struct InputFile {
  std::string source;
  Results results;
};

/// Tells the kind by the contents. A file that does not say when it was made has its own time.
InputFile read_input(const std::filesystem::path& path);

/// One layer at one batch size, from `layer_bench`.
Results decode_layer_bench(const JsonNode& root);
/// In Opacus's files a layer's name ends with its twin's. Gives each its overhead over the layer
/// among the cases that has the same settings and the shortest such name.
void pair_layer_twins(std::vector<CaseResult>& cases);

/// The JSON lines of `perfgate ops`.
Results decode_ops(std::string_view text, const std::string& source);

/// Makes `result` a benchmark's measurement. `times_ns` must not be empty.
void set_measurement(std::vector<double> times_ns, std::optional<double> peak_bytes,
                     CaseResult& result);
/// Fails if the object's `schema_version` is above 1.
void require_first_version(const JsonNode& object);

}  // namespace perfgate
