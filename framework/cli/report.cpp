#include <algorithm>
#include <iostream>

#include "cli/command_line.h"
#include "io/error.h"
#include "io/files.h"
#include "io/text.h"
#include "report/export/formats.h"
#include "report/text_report.h"
#include "store/outputs.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// A file for each format that is wanted, by its flag.
using ReportFiles = std::map<std::string, fs::path>;
constexpr const char* kStandardOutput = "-";

void check_output(const std::string& flag, const fs::path& path) {
  const std::string place = fmt::format("{} {}", flag, path.string());
  if (flag == "--json") {
    require_writable(place, path);
    require_replaceable(path);
  } else {
    require_room_for_export(place, path);
  }
}

void check_outputs(const std::vector<fs::path>& inputs, const ReportFiles& outputs) {
  std::map<fs::path, std::string> taken;
  const auto claim = [&](const fs::path& path, const std::string& role) {
    std::error_code error;
    const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
    return taken.emplace(error ? path : real, role);
  };
  for (const fs::path& input : inputs) {
    claim(input, "one of the inputs");
  }
  for (const auto& [flag, path] : outputs) {
    if (const auto [other, fresh] = claim(path, "the file of " + flag); !fresh) {
      throw Error(fmt::format("{} {}: it is also {}", flag, path.string(), other->second));
    }
    if (path != kStandardOutput) {
      check_output(flag, path);
    }
  }
}

int run_report(const std::vector<fs::path>& inputs, const ReportFiles& outputs) {
  check_outputs(inputs, outputs);
  std::vector<InputFile> files(inputs.size());
  std::ranges::transform(inputs, files.begin(), read_input);
  const Runs runs = gather_runs(std::move(files));
  const std::vector<CaseResult>& cases = runs.back().cases;
  if (cases.empty()) {
    throw Error("these results hold no case");
  }
  if (std::ranges::none_of(outputs,
                           [](const auto& one) { return one.second == kStandardOutput; })) {
    print_summary(cases);
    std::cout.flush();
  }
  if (runs.size() > 1) {
    std::cerr << "This is the latest of " << runs.size() << " runs, from "
              << one_line(runs.back().run.started) << '\n';
  }
  for (const Format& format : report_formats()) {
    const auto output = outputs.find(format.flag);
    if (output == outputs.end()) {
      continue;
    }
    if (output->second != kStandardOutput) {
      write_file_atomically(output->second, format.write(runs));
      std::cerr << "Wrote " << one_line(output->second.string()) << '\n';
    } else if (!(std::cout << format.write(runs)).flush()) {
      throw_errno("cannot write to standard output");
    }
  }
  return exit_code(cases);
}

}  // namespace

void add_report_command(CommandLine& line) {
  const auto inputs = std::make_shared<std::vector<std::string>>();
  const auto outputs = std::make_shared<ReportFiles>();
  CLI::App* const command =
      line.add("report", "Merge, show and export results, and exit as their run did",
               [=] { return run_report({inputs->begin(), inputs->end()}, *outputs); });
  command
      ->add_option("RESULT", *inputs,
                   "Files from --json, ctest, `ops`, `replay` or layer_bench. Shards are merged, "
                   "and the latest of several runs is reported on")
      ->required();
  for (const Format& format : report_formats()) {
    const auto set = [outputs, &format](const std::string& file) {
      (*outputs)[format.flag] = file;
    };
    command->add_option_function<std::string>(format.flag, set, format.help)->type_name("FILE");
  }
  add_examples(command, {"report build/perfgate-results.json --html report.html",
                         "report shard-*.json --json merged.json --junit junit.xml",
                         "report results.json --markdown -"});
}

}  // namespace perfgate
