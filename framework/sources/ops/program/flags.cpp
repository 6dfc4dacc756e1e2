#include "sources/ops/program/flags.h"

#include <CLI/CLI.hpp>

#include "io/command_words.h"
#include "io/text.h"
#include "model/result.h"
#include "sources/ops/config/config.h"

namespace perfgate::ops {
namespace {

constexpr std::array kModes{"discrete", "continuous", "continuous_events"};
/// The catalogue's operators are quick, and one call would say little about them.
constexpr std::int64_t kCatalogueWarmup = 3;
constexpr std::int64_t kCatalogueIterations = 10;

CLI::Option* add_calls(CLI::App& app, const std::string& name, std::int64_t& calls,
                       std::int64_t least, const std::string& help) {
  return app.add_option(name, calls, help)
      ->check(CLI::Range(least, kMaxCalls).description(""))
      ->type_name("N");
}

/// Calls `set` with the position of the choice. With no value, the flag means the first.
CLI::Option* add_choice(CLI::App& app, const std::string& name,
                        const std::vector<std::string>& choices, const std::string& help,
                        const std::function<void(std::ptrdiff_t)>& set) {
  const auto choose = [=](const std::string& value) {
    const auto found = std::ranges::find(choices, CLI::detail::to_lower(value));
    if (found == choices.end() && !value.empty()) {
      throw CLI::ValidationError(
          name, fmt::format("{} is none of {}", one_line(value), join(choices, ", ")));
    }
    set(value.empty() ? 0 : found - choices.begin());
  };
  return app.add_option_function<std::string>(name, choose, help)->type_name(join(choices, "|"));
}

std::vector<std::int64_t> parse_shape(std::string text) {
  std::ranges::replace(text, 'x', ',');
  std::vector<std::int64_t> shape;
  for (const std::string_view part : split(text, ',')) {
    shape.push_back(parse_number<std::int64_t>(part).value_or(0));
  }
  if (shape.empty() || std::ranges::min(shape) < 1) {
    throw CLI::ValidationError("--shape", "expected sizes of 1 or more, such as 512x256");
  }
  return shape;
}

void define_sources(CLI::App& app, Flags& flags) {
  CLI::Option* const config =
      app.add_option("-c,--config", flags.config, "A JSON config in PARAM's format")
          ->type_name("FILE");
  CLI::Option* const catalogue =
      app.add_option("--catalogue", flags.catalogue.names,
                     "Run built-in categories or operators; all of them if none is named")
          ->type_name("NAME")
          ->expected(0, CLI::detail::expected_max_vector_size)
          ->delimiter(',')
          ->excludes(config);
  CLI::Option* const size = app.add_option("--size", flags.catalogue.sizes,
                                           "default, small, large, skewed, several of them, or all")
                                ->delimiter(',')
                                ->needs(catalogue);
  app.add_option("--dtype", flags.catalogue.dtype, "The catalogue's dtype, in place of float")
      ->needs(catalogue);
  app.add_option_function<std::string>(
         "--shape", [&](const std::string& text) { flags.catalogue.shape = parse_shape(text); },
         "The catalogue's sizes, such as 512x256; --list shows their meaning")
      ->needs(catalogue)
      ->excludes(size);
  app.add_flag("--list", flags.list, "Show each case's id and inputs, and run nothing");
  app.add_flag("--print-config", flags.print_config, "Print the catalogue's choice as a config")
      ->needs(catalogue);
}

void define_run(CLI::App& app, Flags& flags) {
  RunOptions& run = flags.run;
  add_calls(app, "-w,--warmup", run.warmup, 0, "Warm-up calls (1; 3 for the catalogue)");
  add_calls(app, "-i,--iteration", run.iterations, 0, "Measured calls (1; 10 for the catalogue)");
  app.add_flag("-b,--backward", run.backward, "Time the backward pass too");
  app.add_option("-d,--device", run.device, "cpu (the default), cuda, cuda:N or auto");
  app.add_option("--threads", flags.threads, "LibTorch's intra-op threads")
      ->check(CLI::Range(1, 1024));
  add_choice(app, "--exec-mode", {kModes.begin(), kModes.end()}, "How calls are timed",
             [&](std::ptrdiff_t choice) { run.mode = static_cast<ExecMode>(choice); })
      ->expected(0, 1);
  add_choice(app, "--cuda-l2-cache", {"on", "off"}, "off flushes it before each discrete call",
             [&](std::ptrdiff_t choice) { run.flush_l2 = choice == 1; })
      ->expected(0, 1);
  app.add_option("-o,--output-prefix", flags.output_prefix,
                 "Write to PREFIX.json (benchmark_result)")
      ->type_name("PREFIX");
  app.add_option("-r,--resume-id", flags.resume_id, "Start at this case, and append")
      ->type_name("ID");
  app.add_option("-s,--stop_id,--stop-id", flags.stop_id, "Stop before this case")->type_name("ID");
  app.add_option("--timeout", flags.timeout_seconds, "How long one case may take (3600)")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber);
  app.add_flag("-a,--append", flags.append, "Add to the output file instead of setting it aside");
  app.add_flag("-p,--profile", flags.profile, "Write a Chrome trace to PREFIX_trace.json");
  add_choice(app, "-l,--log-level", {"debug", "info", "warning", "error", "critical"},
             "What to print (info)", [&](std::ptrdiff_t choice) {
               flags.log_level = std::min(static_cast<LogLevel>(choice), LogLevel::kError);
             });
}

void define_tools(CLI::App& app, Flags& flags) {
  for (const auto& [tool, title] :
       {std::pair{&flags.ncu, "Nsight Compute"}, std::pair{&flags.nsys, "Nsight Systems"}}) {
    const std::string flag = "--" + tool->name;
    app.add_flag(flag, tool->enabled, fmt::format("Run the cases again under {}", title));
    app.add_option(flag + "-bin", tool->program, "Its program, if that is not on the PATH");
    app.add_option(flag + "-args-file", tool->args_file, "A file of further arguments for it");
    add_calls(app, flag + "-warmup", tool->warmup, 0,
              fmt::format("Warm-up calls ({})", tool->warmup));
    add_calls(app, flag + "-iteration", tool->iterations, 1,
              fmt::format("Profiled calls ({})", tool->iterations));
  }
  app.add_option("--run-batch-size", flags.batch_size, "Cases in each launch of a tool (50)")
      ->check(CLI::Range(1, 10'000));
  app.add_option("--batch-cuda-device", flags.batch_cuda_device,
                 "The GPU for those launches, if not that of --device")
      ->check(CLI::Range(0, 127));
  app.add_option("--batch-cmd", flags.batch_command, "What a tool starts in place of this program");

  app.add_option("--worker-from", flags.worker_from)->group("");
  app.add_option("--worker-tool", flags.worker_tool)->group("");
  app.add_option("--worker-cases", flags.worker_cases)->delimiter(',')->group("");
}

}  // namespace

std::variant<Flags, int> parse_flags(int argc, char** argv) {
  Flags flags;
  flags.arguments.assign(argv + 1, argv + argc);
  CLI::App app("Benchmark operators from a JSON config or from the catalogue", "perfgate ops");
  app.set_version_flag("--version", "perfgate " PERFGATE_VERSION);
  app.footer(
      "Examples:\n"
      "  perfgate ops -c ops.json -w 3 -i 20 -b\n"
      "  perfgate ops --catalogue pooling softmax --size all\n\n"
      "Exit codes: 0 every case ran or was skipped, 2 error");
  define_sources(app, flags);
  define_run(app, flags);
  define_tools(app, flags);
  try {
    app.parse(command_words(argc, argv));
    if (flags.config.empty() && app.count("--catalogue") == 0) {
      throw CLI::RequiredError("--config FILE or --catalogue");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitPassed : kExitError;
  }
  std::erase(flags.catalogue.names, "");  // What CLI11 gives for the flag alone.
  if (flags.config.empty()) {
    flags.run.warmup = app.count("-w") > 0 ? flags.run.warmup : kCatalogueWarmup;
    flags.run.iterations = app.count("-i") > 0 ? flags.run.iterations : kCatalogueIterations;
  }
  return flags;
}

const char* to_string(ExecMode mode) { return kModes.at(static_cast<std::size_t>(mode)); }

}  // namespace perfgate::ops
