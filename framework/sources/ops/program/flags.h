#pragma once

#include <perfgate/ops_spec.h>

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sources/ops/config/catalogue.h"

namespace perfgate::ops {

enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarning, kError };

struct ToolFlags {
  std::string name;  ///< "ncu" or "nsys".
  bool enabled = false;
  std::string program;
  std::string args_file;
  std::int64_t warmup = 0;
  std::int64_t iterations = 1;
};

struct Flags {
  std::vector<std::string> arguments;  ///< As given, without the program.
  std::string config;                  ///< Empty if the catalogue is used.
  CatalogueChoice catalogue;
  bool list = false;
  bool print_config = false;

  RunOptions run;
  int threads = 0;                ///< Zero leaves LibTorch's choice.
  double timeout_seconds = 3600;  ///< For each case.
  std::string output_prefix = "benchmark_result";
  std::string resume_id;
  std::string stop_id;
  bool append = false;
  bool profile = false;
  LogLevel log_level = LogLevel::kInfo;

  ToolFlags ncu{"ncu", false, "ncu", "", 5, 1};
  ToolFlags nsys{"nsys", false, "nsys", "", 5, 10};
  std::size_t batch_size = 50;
  std::optional<int> batch_cuda_device;
  std::string batch_command;

  // What this program tells a child that is itself, before the user's arguments.
  std::optional<std::size_t> worker_from;  ///< It runs the selected cases but this many.
  std::string worker_tool;                 ///< Or it is under this profiler,
  std::vector<std::size_t> worker_cases;   ///< and runs these.
};

/// Gives an exit code instead if it has printed help, the version or an error.
std::variant<Flags, int> parse_flags(int argc, char** argv);

const char* to_string(ExecMode mode);

}  // namespace perfgate::ops
