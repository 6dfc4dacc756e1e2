#include "report/review/review.h"

#include <iostream>

#include "cli/command_line.h"
#include "store/results_file.h"

namespace perfgate {

void add_review_command(CommandLine& line) {
  using Words = std::vector<std::string>;
  struct Arguments {
    std::string base;
    std::string head;
    Words results;
    Words gated;
    Words nightly;
  };
  const auto arguments = std::make_shared<Arguments>();
  const auto run = [&line, arguments] {
    Branch branch{.base = read_base_snapshot(arguments->base),
                  .head = read_snapshot(arguments->head),
                  .gated = {arguments->gated.begin(), arguments->gated.end()},
                  .nightly_tests = list_tests_of(line.settings(), arguments->nightly)};
    for (const std::string& file : arguments->results) {
      std::ranges::move(read_results(file), std::back_inserter(branch.results));
    }
    const Review found = review(branch);
    std::cout << found.markdown;
    return found.exit_code();
  };
  CLI::App* const command = line.add(
      "review", "List a branch's baseline edits, loosened limits and lost cases, in Markdown", run);
  command->add_option("BASE_DIR", arguments->base, "The merge base's baseline folder")->required();
  command->add_option("DIR", arguments->head, "The branch's baseline folder")
      ->required()
      ->check(CLI::ExistingDirectory);
  const auto add_list = [&](const char* name, const char* type, Words& words, const char* help) {
    return command->add_option(name, words, fmt::format("{}. May be repeated", help))
        ->type_name(type)
        ->allow_extra_args(false);
  };
  CLI::Option* const results = add_list("--results", "FILE", arguments->results,
                                        "Results of the branch, for its limits and skips");
  add_list("--gated", "NAME", arguments->gated,
           "The file name of a binary that the base gates; its cases must be in the results")
      ->needs(results);
  add_list("--nightly", "BIN", arguments->nightly,
           "A nightly binary of the branch, to tell a moved case from a removed one");
  add_examples(command,
               {"review ../main/baselines baselines",
                "review ../main/baselines baselines --results results.json --gated my_perf"},
               "0 listed, 1 a reason is missing, 2 error");
}

}  // namespace perfgate
