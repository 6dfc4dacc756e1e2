#include "gate/bisect/bisect.h"

#include <iostream>

#include "cli/command_line.h"
#include "io/codec.h"
#include "report/bisection_text.h"
#include "store/outputs.h"

namespace perfgate {

void add_bisect_command(CommandLine& line) {
  const auto metric_name = std::make_shared<std::string>();
  const auto run = [metric_name](const Settings& settings, const CommandLine::Binaries& commits) {
    const std::filesystem::path& json = settings.json;
    if (!json.empty()) {
      require_output("--json " + json.string(), json, "a bisection",
                     starts_with_key(json, "outcome"));
    }
    const Bisection found = bisect(settings, commits[0], commits[1], *metric_name);
    std::cout << describe_bisection(found);
    if (!json.empty()) {
      write_file_atomically(json, encode(found).to_document());
    }
    return found.outcome == Bisection::kNoChange ? kExitUndecided : kExitPassed;
  };
  CLI::App* const command = line.add_measuring(
      "bisect", "Find the commit that changed a case, building by ci/perfgate.ini", run, "COMMIT");
  command->get_option("COMMIT")->description("The good commit, then the bad one")->expected(2);
  command->get_option("--threshold")
      ->description(fmt::format(
          "The slowdown that must be confirmed at the start (default {}) [PERFGATE_THRESHOLD]",
          format_percent(kBisectThreshold)));
  command
      ->add_option("--metric", *metric_name,
                   "The metric to follow, better or worse (default: the one that regressed)")
      ->type_name("NAME");
  add_examples(command,
               {"bisect origin/main HEAD --filter Attention.Forward",
                "bisect v1.2 main --filter 'Decode.*' --metric peak_memory"},
               "0 found, in one commit or spread over several, 2 error, 3 no change is confirmed");
}

}  // namespace perfgate
