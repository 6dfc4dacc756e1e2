#include <unistd.h>

#include <iostream>
#include <span>

#include "cli/command_line.h"
#include "io/command_words.h"

namespace perfgate {
namespace {

/// Commands that need LibTorch are programs of their own, so that `perfgate` loads none of it.
void add_companion(CommandLine& line, std::span<char*> words, const char* name, const char* help) {
  line.app.add_subcommand(name, help);
  if (words.size() > 1 && std::string_view(words[1]) == name) {
    std::string program = std::filesystem::read_symlink("/proc/self/exe")
                              .replace_filename(fmt::format("perfgate-{}", name));
    words[1] = program.data();
    execv(program.c_str(), &words[1]);
    throw_errno(program + ", which only a perfgate that was built with LibTorch has: cannot run");
  }
}

int run(int argc, char** argv) {
  const std::span words(argv, argc);
  CommandLine line;
  line.program = words.front();
  for (const char* word : words.subspan(1)) {
    line.text += " " + shell_quote(word);
  }
  line.app.set_version_flag("--version", "perfgate " PERFGATE_VERSION);
  line.app.require_subcommand(1);
  add_examples(&line.app, {"record build/my_perf", "check build/my_perf --json results.json",
                           "report results.json --html report.html", "check --help"});
  for (const auto add :
       {add_check_command, add_record_command, add_compare_command, add_judge_command,
        add_bisect_command, add_history_command, add_calibrate_command, add_report_command,
        add_review_command, add_doctor_command, add_job_commands, add_ctest_commands}) {
    add(line);
  }
  add_companion(line, words, "ops", "Benchmark operators from a JSON config or from the catalogue");
  add_companion(line, words, "replay", "Run a PyTorch execution trace, and time its operators");
  try {
    line.app.parse(command_words(argc, argv));
  } catch (const CLI::ParseError& error) {
    return line.app.exit(error) == 0 ? kExitPassed : kExitError;
  }
  return line.chosen();
}

}  // namespace
}  // namespace perfgate

int main(int argc, char** argv) {
  try {
    return perfgate::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "perfgate: error: " << error.what() << '\n';
    return perfgate::kExitError;
  }
}
