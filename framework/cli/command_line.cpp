#include "cli/command_line.h"

namespace perfgate {

CLI::App* CommandLine::add(const char* name, const char* help, std::function<int()> run) {
  return app.add_subcommand(name, help)->callback([this, run = std::move(run)] { chosen = run; });
}

CLI::App* CommandLine::add_measuring(const char* name, const char* help,
                                     std::function<int(const Settings&, const Binaries&)> run,
                                     const char* operands) {
  CLI::App* const command = add(name, help, [this, name, operands, run = std::move(run)] {
    const CLI::App& parsed = *app.get_subcommand(name);
    Settings with_flags = settings();
    for (const Flag& flag : shared_flags()) {
      if (const CLI::Option& option = *parsed.get_option(flag.name); option.count() > 0) {
        apply_flag(flag, option.results().back(), flag.name, with_flags);
      }
    }
    const std::vector<std::string>& binaries = parsed.get_option(operands)->results();
    return run(with_flags, {binaries.begin(), binaries.end()});
  });
  for (const Flag& flag : shared_flags()) {
    const std::string description = fmt::format("{} [{}]", flag.help, variable_of(flag));
    if (flag.value_name == nullptr) {
      command->add_flag(flag.name)->description(description);
    } else {
      command->add_option(flag.name)->description(description)->type_name(flag.value_name);
    }
  }
  command->add_option(operands, "Test binaries, or .py files of tests")
      ->required()
      ->expected(1, -1)
      ->allow_extra_args();
  return command;
}

Settings CommandLine::settings() const {
  Settings from_environment = settings_from_environment();
  from_environment.program = program;
  return from_environment;
}

int CommandLine::measure(const Settings& settings, const Measuring& measuring,
                         bool may_be_empty) const {
  return exit_code(run_measuring(settings, text, measuring, may_be_empty).cases);
}

void add_examples(CLI::App* command, std::initializer_list<const char*> examples,
                  const char* exit_codes) {
  command->footer(fmt::format("Examples:\n  perfgate {}\n\nExit codes: {}",
                              join(examples, "\n  perfgate "), exit_codes));
}

}  // namespace perfgate
