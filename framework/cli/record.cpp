#include "gate/record.h"

#include "cli/command_line.h"

namespace perfgate {

void add_record_command(CommandLine& line) {
  const auto options = std::make_shared<RecordOptions>();
  const auto run = [&line, options](const Settings& settings,
                                    const CommandLine::Binaries& binaries) {
    return line.measure(
        settings, [&](Launcher& launcher) { return record(launcher, binaries, *options); },
        options->missing_only);
  };
  CLI::App* const command =
      line.add_measuring("record", "Add missing baselines, and update changed ones", run);
  command->add_option("--reason", options->reason, "Accept worse values, and store why")
      ->check([](const std::string& reason) {
        return reason.find_first_not_of(" \t\r\n") == std::string::npos ? "it is empty" : "";
      });
  command->add_flag("--local", options->local, "Write to the ignored local folder");
  command->add_flag("--overlap-starts", options->overlap_starts,
                    "Lock the device only while measuring, so that shards can share one GPU");
  command
      ->add_flag("--missing", options->missing_only, "Measure only cases with no stored time here")
      ->excludes(
          command->add_flag("--prune", options->prune, "Delete baselines whose case is gone"));
  add_examples(command, {"record build/my_perf",
                         "record build/my_perf --filter 'Conv.*' --reason 'wider kernel'"});
}

}  // namespace perfgate
