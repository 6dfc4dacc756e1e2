#pragma once

// Every format describes the latest run. Only the page also shows the earlier ones.

#include <cstddef>
#include <string>
#include <vector>

#include "report/runs.h"

namespace perfgate {

/// GitHub takes 65,536 characters in a comment. The rest is left for a pipeline's own text.
inline constexpr std::size_t kMaxMarkdownBytes = 40'000;

std::string to_html(const Runs& runs);
std::string to_markdown(const Runs& runs);
std::string to_junit(const Runs& runs);
std::string to_csv(const Runs& runs);
std::string to_google_benchmark(const Runs& runs);
std::string to_bencher(const Runs& runs);

struct Format {
  const char* flag;
  const char* help;
  std::string (*write)(const Runs&);
};

const std::vector<Format>& report_formats();

}  // namespace perfgate
