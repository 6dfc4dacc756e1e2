#include "gate/builds/inputs.h"

#include <span>

#include "gate/builds/checkout.h"
#include "gate/suite.h"
#include "io/text.h"
#include "report/remark_text.h"

namespace perfgate {
namespace {

Remark name_files(const CaseRunner& runner, const std::vector<ReadFile>& files) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const ReadFile& file : std::span(files).first(std::min(files.size(), kMostNamed))) {
    const std::filesystem::path place = place_in(project_of(runner), file.path);
    names.push_back(place.empty() ? std::filesystem::path(file.path).lexically_normal() : place);
  }
  return {Remark::kFilesChanged, names, {static_cast<double>(files.size() - names.size())}};
}

}  // namespace

std::filesystem::path project_of(const CaseRunner& runner) {
  std::filesystem::path checkout = checkout_of(runner.test().binary);
  return checkout.empty() ? find_project(baseline_folder(runner.settings(), runner.hello()))
                          : checkout;
}

std::vector<ReadFile> inputs_of(const Counts& counts) {
  return hash_inputs(counts.opened.value_or(std::vector<std::string>{}));
}

void require_unchanged(const CaseRunner& runner, const std::vector<ReadFile>& changed) {
  if (!changed.empty()) {
    throw Error(describe(name_files(runner, changed)) +
                " or not been recorded, and the reference cannot be given an earlier form");
  }
}

void require_inputs(const CaseRunner& runner, const Inputs& known, const Counts& counts) {
  const std::vector<ReadFile> files = inputs_of(counts);
  require_unchanged(runner, find_changed(known, files, project_of(runner)));
  if (lacks_some(known, files)) {
    throw Error("a file that it read when it was recorded has gone, and there is no copy");
  }
}

void name_changed_files(const CaseRunner& runner, const std::optional<Inputs>& before,
                        const Counts& now, CaseResult& result) {
  if (before && result.verdict == Verdict::kRegressed) {
    std::vector<ReadFile> changed = find_changed(*before, inputs_of(now), project_of(runner));
    std::erase_if(changed,
                  [&](const ReadFile& file) {  // Those are code, whose functions are named.
                    return std::ranges::count(now.code.modules, file.path) > 0;
                  });
    if (!changed.empty()) {
      result.cause.insert(result.cause.begin(), name_files(runner, changed));
    }
  }
}

}  // namespace perfgate
