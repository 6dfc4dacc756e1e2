#include "sandbox.h"

#include <ftw.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "io/error.h"
#include "io/files.h"
#include "io/text.h"
#include "store/results_file.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

/// GoogleTest's skip line, anywhere in a failure's message, would make ctest take it for a skip.
std::string defused(std::string output) {
  std::ranges::replace(output, '[', '(');
  std::ranges::replace(output, ']', ')');
  return output;
}

testing::AssertionResult holds(bool condition, const Outcome& outcome) {
  return testing::AssertionResult(condition) << "exit code " << outcome.code << ", output:\n"
                                             << defused(outcome.output);
}

std::string contents(const fs::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

testing::AssertionResult Outcome::exited(int expected) const {
  return holds(code == expected, *this);
}

testing::AssertionResult Outcome::says(const std::string& text) const {
  return holds(output.find(text) != std::string::npos, *this);
}

testing::AssertionResult Outcome::gave(const std::string& name, Verdict verdict,
                                       const std::string& message) const {
  const auto matches = [&](const CaseResult& result) {
    return result.name == name && result.verdict == verdict &&
           result.message.find(message) != std::string::npos;
  };
  return holds(std::ranges::count_if(cases, matches) == 1, *this);
}

testing::AssertionResult Outcome::ctest_shows(const std::string& test,
                                              const std::string& status) const {
  const auto matches = [&](std::string_view line) {
    return line.find(": " + test + " .") != std::string_view::npos &&
           line.find(status) != std::string_view::npos;
  };
  return holds(std::ranges::any_of(split(output, '\n'), matches), *this);
}

const CaseResult& Outcome::at(const std::string& name) const {
  const auto found = std::ranges::find(cases, name, &CaseResult::name);
  if (found == cases.end()) {
    throw Error(fmt::format("no result for {} after:\n{}", name, defused(output)));
  }
  return *found;
}

const Metric& Outcome::metric(const std::string& name, const char* metric_name) const {
  const Metric* const found = at(name).find(metric_name);
  if (found == nullptr) {
    throw Error(fmt::format("{} has no {} after:\n{}", name, metric_name, defused(output)));
  }
  return *found;
}

Sandbox::Sandbox(fs::path binary, const fs::path& ctest_list) : binary_(std::move(binary)) {
  // The space, the quote and the accent show that every command survives them.
  std::string pattern = fs::temp_directory_path() / "perfgate's t\u00E9st-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw_errno(pattern);
  }
  folder_ = pattern;
  write_file_atomically(folder_ / "CTestTestfile.cmake",
                        fmt::format("include([==[{}]==])\n", ctest_list.string()));
  variables = {{"PERFGATE_BASELINES", baselines()},
               {"PERFGATE_CACHE_DIR", folder_ / "cache"},
               {"PERFGATE_DEVICE", "cpu"},
               {"PERFGATE_JSON", folder_ / "results.json"},
               {"PERFGATE_LOCK_DIR", folder_}};
}

Sandbox::~Sandbox() {
  // PyTorch's wheel exports its own std::filesystem::remove_all, which crashes.
  const auto remove_entry = [](const char* path, const struct stat* /*status*/, int /*kind*/,
                               FTW* /*place*/) { return std::remove(path); };
  nftw(folder_.c_str(), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

fs::path Sandbox::baseline(const std::string& prefix) const {
  auto files = stored();
  std::erase_if(
      files, [&](const auto& file) { return !file.first.filename().string().starts_with(prefix); });
  if (files.size() != 1) {
    throw Error(fmt::format("{} baselines start with {}", files.size(), prefix));
  }
  return files.begin()->first;
}

std::map<fs::path, std::string> Sandbox::stored() const {
  std::map<fs::path, std::string> files;
  std::error_code missing;
  for (const auto& entry : fs::recursive_directory_iterator(baselines(), missing)) {
    if (entry.is_regular_file()) {
      files[entry.path()] = contents(entry.path());
    }
  }
  return files;
}

std::string Sandbox::output() const { return contents(folder_ / "output"); }

Child Sandbox::start(const Words& command) {
  std::string line = "cd " + shell_quote(folder_.string()) + " && exec env";
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("PERFGATE_") || text.starts_with("GTEST_") || text.starts_with("CTEST_")) {
      line += " -u " + shell_quote(text.substr(0, text.find('=')));
    }
  }
  for (const auto& [name, value] : variables) {
    line += " " + shell_quote(fmt::format("{}={}", name, value));
  }
  for (const std::string& word : command) {
    line += " " + shell_quote(word);
  }
  line += " >output 2>&1";
  return Child([&] {
    std::signal(SIGINT, SIG_DFL);  // A shell ignores it for a job in the background.
    execl("/bin/sh", "sh", "-c", line.c_str(), nullptr);
  });
}

Outcome Sandbox::run(const Words& command) {
  const fs::path results = folder_ / "results.json";
  fs::remove(results);
  const int status = start(command).wait();
  return {.code = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
          .output = output(),
          .cases = fs::exists(results) ? read_results(results) : std::vector<CaseResult>{}};
}

Outcome Sandbox::cli(const Words& arguments) {
  Words command{CLI_PROGRAM};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run(command);
}

Outcome Sandbox::perfgate(const std::string& command, const std::string& filter,
                          const Words& more) {
  Words arguments{command, binary_, "--filter", filter};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return cli(arguments);
}

Outcome Sandbox::ctest(const std::string& filter, const Words& more) {
  Words command{"PERFGATE_FILTER=" + filter, CTEST_PROGRAM, "--output-on-failure", "-C",
                BUILD_CONFIG};
  command.insert(command.end(), more.begin(), more.end());
  return run(command);
}

}  // namespace perfgate::e2e
