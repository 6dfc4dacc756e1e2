#include "sources/ops/program/nsight.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "io/error.h"
#include "io/files.h"
#include "io/text.h"
#include "process/supervisor.h"
#include "sources/ops/engine/timing.h"
#include "store/outputs.h"

namespace perfgate::ops {
namespace {

constexpr std::size_t kMaxArgumentsBytes = 65536;

}  // namespace

std::vector<std::string> split_words(std::string_view text, const std::string& source) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  text.remove_prefix(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (text.find('\0') != std::string_view::npos) {
    throw Error(source + ": is not UTF-8 text");
  }
  std::vector<std::string> words;
  bool within_word = false;
  char quote = 0;
  for (const char letter : text) {
    if (quote == 0 && std::string_view(" \t\r\n").find(letter) != std::string_view::npos) {
      within_word = false;
      continue;
    }
    if (!std::exchange(within_word, true)) {
      words.emplace_back();
    }
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) {
    throw Error(fmt::format("{}: a {} is never closed", source, quote));
  }
  return words;
}

NsightTool::NsightTool(const ToolFlags& tool, const Flags& flags)
    : flags_(&flags), name_(tool.name), target_(split_words(flags.batch_command, "--batch-cmd")) {
  try {
    program_ = find_program(tool.program);
  } catch (const Error& error) {
    throw Error(fmt::format("--{}: {}; give its path with --{}-bin", name_, error.what(), name_));
  }
  if (!tool.args_file.empty()) {
    extra_arguments_ = split_words(
        to_utf8(read_file(tool.args_file, kMaxArgumentsBytes), tool.args_file), tool.args_file);
  }
  if (target_.empty()) {
    target_.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  }
}

std::vector<std::string> NsightTool::command(const std::vector<std::size_t>& batch,
                                             const std::string& report) const {
  std::vector<std::string> words{program_};
  if (name_ == "ncu") {
    // The slash says that the range is pushed and popped, not started and ended.
    words.insert(words.end(), {"--nvtx", "--nvtx-include", fmt::format("{}/", kMeasureRange),
                               "--target-processes", "all", "--csv", "--log-file", report});
    // Left to itself, ncu locks the card's clocks.
    if (std::ranges::none_of(extra_arguments_, [](const std::string& word) {
          return word.starts_with("--clock-control");
        })) {
      words.insert(words.begin() + 1, {"--clock-control", "none"});
    }
  } else {  // It traces CUDA and NVTX unless it is told otherwise.
    // It expands %p and the like in the name of its report. ncu takes its log's name as it is.
    std::string output = "--output=" + report;
    c10::ReplaceAll(output, "%", "%%");
    words.insert(words.end(), {"profile", "--force-overwrite=true", output});
  }
  const std::vector<std::string> worker{"--worker-cases=" + join(batch, ","),
                                        "--worker-tool=" + name_};
  for (const auto& more : {extra_arguments_, target_, worker, flags_->arguments}) {
    words.insert(words.end(), more.begin(), more.end());
  }
  return words;
}

bool NsightTool::run(const std::vector<Case>& cases, const std::vector<std::size_t>& selected,
                     OutputFile& output) const {
  bool succeeded = true;
  for (auto next = selected.begin(); next != selected.end();) {
    const auto size =
        std::min(static_cast<std::ptrdiff_t>(flags_->batch_size), selected.end() - next);
    const std::vector<std::size_t> batch(next, next + size);
    next += size;
    // Named for its first case, so that a resumed run replaces no earlier report.
    const std::string report = std::filesystem::absolute(
        fmt::format("{}_{}_{}{}", flags_->output_prefix, name_, batch.front(),
                    name_ == "ncu" ? ".log" : ".nsys-rep"));
    set_aside(report);
    const std::vector<std::string> words = command(batch, report);
    std::string fault;
    try {
      const int status =
          Supervisor({.command = words, .output = Program::Output::kShown, .own_group = true})
              .wait(flags_->timeout_seconds * static_cast<double>(size),
                    "raise --timeout if it is only slow");
      fault = status == 0 ? "" : describe_exit(status);
    } catch (const Error& error) {
      fault = fmt::format("failed: {}", error.what());
    }

    std::vector<std::string> quoted(words.size());
    std::ranges::transform(words, quoted.begin(), shell_quote);
    const std::string first = cases[batch.front()].run_id();
    nlohmann::ordered_json line{{name_ + "_file", report},
                                {name_ + "_cmd_str", join(quoted, " ")},
                                {"start_run_id", first},
                                {"end_run_id", cases[batch.back()].run_id()},
                                {"status", fault.empty() ? "ok" : "error"}};
    if (!fault.empty()) {
      line["message"] = fmt::format("{} {}", name_, fault);
      std::cerr << one_line(fmt::format("perfgate: error: {} {} on the batch from {}{}", name_,
                                        fault, first,
                                        name_ == "ncu" ? "; its messages are in " + report : ""))
                << '\n';
      succeeded = false;
    } else if (flags_->log_level <= LogLevel::kInfo) {
      std::cout << one_line(fmt::format("{} report: {}", name_, report)) << '\n';
    }
    output.write(to_line(line));
  }
  return succeeded;
}

}  // namespace perfgate::ops
