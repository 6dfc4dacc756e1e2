#include "gate/history.h"

#include <algorithm>
#include <iostream>

#include "cli/command_line.h"
#include "judge/history/history_changes.h"
#include "report/history_report.h"
#include "store/outputs.h"

namespace perfgate {
namespace {

struct HistoryFlags {
  std::vector<std::string> results;
  std::string commit;
  std::string remote;
  std::string json;
  std::string html;
};

int add_runs(const HistoryFlags& flags) {
  std::vector<InputFile> files(flags.results.size());
  std::ranges::transform(flags.results, files.begin(), read_input);
  for (const std::string& line : add_to_history(gather_runs(std::move(files)), flags.commit)) {
    std::cout << line << '\n';
  }
  if (!flags.remote.empty()) {
    push_history(flags.remote);
  }
  return kExitPassed;
}

int show_history(const HistoryFlags& flags, const std::string& program) {
  if (!flags.json.empty()) {
    require_output("--json " + flags.json, flags.json, "a history",
                   starts_with_key(flags.json, "changes"));
  }
  if (!flags.html.empty()) {
    if (flags.html == flags.json) {
      throw Error("--html " + flags.html + ": it is also the file of --json");
    }
    require_room_for_export("--html " + flags.html, flags.html);
  }
  if (!flags.remote.empty()) {
    fetch_history(flags.remote);
  }
  const History history = read_history();
  const std::vector<HistoryChange> changes = find_changes(history, program);
  std::cout << describe_history(history, changes);
  if (!flags.json.empty()) {
    write_file_atomically(flags.json, history_to_json(history, changes));
  }
  if (!flags.html.empty()) {
    write_file_atomically(flags.html, history_to_html(history, changes));
  }
  return kExitPassed;
}

}  // namespace

void add_history_command(CommandLine& line) {
  const auto flags = std::make_shared<HistoryFlags>();
  CLI::App* const show = line.add(
      "history", "Find the steps and the drift in the runs that git keeps", [flags, &line] {
        return flags->results.empty() ? show_history(*flags, line.program) : add_runs(*flags);
      });
  show->add_option("--remote", flags->remote, "Fetch the history from there first")
      ->type_name("REMOTE");
  show->add_option("--json", flags->json, "Write the series and their changes there")
      ->type_name("FILE");
  show->add_option("--html", flags->html, "Write a page that plots them there")->type_name("FILE");
  add_examples(
      show,
      {"history add build/perfgate-results.json", "history --remote origin --html history.html"},
      "0 done, 2 error");

  CLI::App* const add = show->add_subcommand("add", std::string("Keep runs in ") + kHistoryRef);
  add->add_option("RESULT", flags->results, "Files as for `perfgate report`")->required();
  add->add_option("--commit", flags->commit, "The commit that they stand for (default: their own)")
      ->type_name("REF");
  add->add_option("--remote", flags->remote, "Then push the history there")->type_name("REMOTE");
  add_examples(add, {"history add perfgate-out/results.json --remote origin"}, "0 done, 2 error");
}

}  // namespace perfgate
