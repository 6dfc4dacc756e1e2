#include "judge/judge.h"

#include "cli/command_line.h"
#include "report/results_output.h"
#include "report/text_report.h"
#include "store/evidence_file.h"

#include <iostream>

namespace perfgate {

void add_judge_command(CommandLine& line) {
  const auto files = std::make_shared<std::vector<std::string>>();
  const auto json = std::make_shared<std::string>();
  const auto run = [&line, files, json] {
    if (!json->empty()) {
      require_replaceable(*json);
    }
    std::vector<CaseResult> results;
    for (const std::string& file : *files) {
      results.push_back(judge_again(read_evidence(file)).result);
    }
    if (!json->empty()) {
      write_results(*json, results, begin_run(line.text, {}, {}));
    }
    if (results.size() == 1) {
      std::cout << describe_case(results.front());
    } else {
      print_summary(results);
    }
    return exit_code(results);
  };
  CLI::App* const command =
      line.add("judge", "Reach verdicts again from their evidence, with nothing else at hand", run);
  command->add_option("FILE", *files, "Files from --evidence-dir, one for each case")->required();
  command->add_option("--json", *json, "Write the results there")->type_name("FILE");
  add_examples(command, {"judge perfgate-out/evidence/*.json",
                         "judge evidence/Linear.*.json --json results.json"});
}

}  // namespace perfgate
