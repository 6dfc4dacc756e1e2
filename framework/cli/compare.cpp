#include "cli/command_line.h"
#include "gate/builds/compare_commit.h"

namespace perfgate {

void add_compare_command(CommandLine& line) {
  const auto since = std::make_shared<std::string>();
  const auto run = [&line, since](const Settings& settings, const CommandLine::Binaries& binaries) {
    return line.measure(settings, [&](Launcher& launcher) {
      return compare_by_name(launcher, binaries[0], binaries[1], *since);
    });
  };
  CLI::App* const command =
      line.add_measuring("compare", "Gate a build against another, with no baseline", run);
  command->get_option("BIN")
      ->description("The base binary or a git ref to build it from, then the new binary")
      ->expected(2);
  command
      ->add_option(
          "--accepted-since", *since,
          "The base's baseline folder or git ref: what was accepted since, with a reason, passes")
      ->type_name("DIR|REF");
  add_examples(command, {"compare base/my_perf build/my_perf",
                         "compare origin/main build/my_perf --accepted-since origin/main"});
}

}  // namespace perfgate
