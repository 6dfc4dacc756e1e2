#pragma once

// PARAM's JSON lines, and what is printed beside them.

#include <fstream>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "measure/device.h"
#include "sources/ops/config/config.h"
#include "sources/ops/program/flags.h"

namespace perfgate::ops {

std::string to_line(const nlohmann::ordered_json& json);
std::string finish_line();

/// Prints a case's outcome if the level lets it: faults to standard error, the rest to standard
/// output. Gives its line.
std::string report_case(const Case& one, const Result& result, const Flags& flags);

/// The table of --list.
std::string list_cases(const std::vector<Case>& cases, const std::vector<std::size_t>& selected,
                       const Flags& flags);

/// The file for --profile of a worker that starts at this case.
std::string chrome_trace_path(const Flags& flags, std::size_t first);

/// PREFIX.json. Each line is written out at once, so that an interrupted run can be resumed.
class OutputFile {
 public:
  /// Sets an earlier run's file aside, unless this one appends, and writes the first line. Throws
  /// an Error if it cannot be written, or holds anything else.
  OutputFile(const Flags& flags, const Device& device);
  void write(const std::string& line);
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::ofstream stream_;
};

}  // namespace perfgate::ops
