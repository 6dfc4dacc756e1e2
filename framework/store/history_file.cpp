#include "store/history_file.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "io/codec.h"

namespace perfgate {
namespace {

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();
constexpr std::string_view kRunExtension = ".tsv";

struct RunHeading {
  static constexpr std::int64_t kSchemaVersion = 1;

  std::int64_t schema_version = kSchemaVersion;
  HistoryRun run{};
  std::vector<std::string> metrics{
      metric::kTime,        metric::kKernelTime,     metric::kPeakMemory,
      metric::kTotalMemory, metric::kHeapMemory,     metric::kCpuTime,
      metric::kPageFaults,  metric::kResidentMemory, metric::kLoadTime};

  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    HistoryRun::fields(self.run, field);
    field("metrics", self.metrics);
  }
};

std::string format_cell(const CaseResult& result, const std::string& name) {
  const Metric* const metric = result.find(name);
  if (metric == nullptr || metric->current < 0 || metric->is_rough()) {
    return "";
  }
  if (metric->unit != Unit::kNanoseconds) {
    return fmt::format("{:.0f}", metric->current);
  }
  std::string cell = metric->current > 0 ? fmt::format("{:.5g}", metric->current) : "";
  // Processor time is on the scale of the time.
  const Metric* const scale = name == metric::kCpuTime ? result.find(metric::kTime) : metric;
  if (!cell.empty() && scale != nullptr && scale->baseline > 0 && result.has_baseline &&
      !result.has_control(Remark::kBaseBuild)) {
    cell += fmt::format("/{:.6g}", *scale->baseline);
    cell += scale->growth ? fmt::format("/{:.6g}", *scale->growth) : "";
  }
  return cell;
}

/// Up to the next separator, which it takes too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

double take_amount(std::string_view& cell, bool may_be_zero) {
  const std::string_view text = take_until(cell, '/');
  const std::optional<double> number = parse_number<double>(text);
  if (!number || !std::isfinite(*number) || *number < 0 || (*number == 0 && !may_be_zero)) {
    throw Error(fmt::format("expected a measurement, found \"{:.40}\"", one_line(text)));
  }
  return *number;
}

}  // namespace

bool is_commit_name(std::string_view text) {
  return text.size() >= 7 && text.size() <= 64 &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HistoryFile format_history_run(const HistoryRun& run, const std::vector<CaseResult>& cases) {
  const RunHeading heading{.run = run};
  HistoryFile file{"", encode(heading).to_line() + "\n"};
  for (const CaseResult& result : cases) {
    std::vector<std::string> cells;
    cells.reserve(heading.metrics.size());
    for (const std::string& name : heading.metrics) {
      cells.push_back(format_cell(result, name));
    }
    if (result.verdict != Verdict::kError && !std::ranges::all_of(cells, &std::string::empty)) {
      for (const std::string* text :
           {&result.environment, &result.binary, &result.test, &result.name, &result.reason}) {
        file.text += one_line(*text) + "\t";
      }
      file.text += join(cells, "\t") + "\n";
      ++file.cases;
    }
  }
  std::string digits = run.started;
  std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
  file.path = fmt::format("{0:0<6.6}/{0:0<17.17}-{1}-{2}{3}", digits, run.commit,
                          stable_hash(file.text), kRunExtension);
  return file;
}

std::string commit_of_history_file(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '-');
  return std::string(path.ends_with(kRunExtension) && parts.size() == 3 && is_commit_name(parts[1])
                         ? parts[1]
                         : "");
}

void HistoryReader::add(std::string_view text, const std::string& source) {
  if (!text.ends_with('\n')) {
    throw Error(source + ": it is cut short");
  }
  const JsonNode first_line = JsonNode::parse(take_until(text, '\n'), source);
  const auto heading = decode_versioned<RunHeading>(first_line);
  if (!is_commit_name(heading.run.commit)) {
    first_line.at("commit").fail_expecting("a commit's name");
  }
  history_.runs.push_back(heading.run);
  for (std::size_t number = 2; !text.empty(); ++number) {
    try {
      std::string_view line = take_until(text, '\n');
      line.remove_suffix(line.ends_with('\r') ? 1 : 0);
      if (!line.empty()) {
        add_line(line, heading.metrics);
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}: line {}: {}", source, number, error.what()));
    }
  }
}

void HistoryReader::add_line(std::string_view line, const std::vector<std::string>& metrics) {
  std::array<std::string_view, 4> names;
  if (const auto cells = std::ranges::count(line, '\t') + 1;
      std::cmp_not_equal(cells, names.size() + 1 + metrics.size())) {
    throw Error(
        fmt::format("expected {} cells, found {}", names.size() + 1 + metrics.size(), cells));
  }
  const std::string_view whole = line;
  for (std::string_view& name : names) {
    name = take_until(line, '\t');
  }
  const auto [known, is_new] = case_numbers_.try_emplace(
      std::string(whole.substr(0, whole.size() - line.size())), history_.cases.size());
  if (is_new) {
    history_.cases.push_back({std::string(names[0]), std::string(names[1]), std::string(names[2]),
                              std::string(names[3])});
    progress_.emplace_back();
  }
  CaseHistory& one = history_.cases[known->second];
  Progress& progress = progress_[known->second];
  if (const std::string_view reason = take_until(line, '\t'); reason != progress.reason) {
    progress.reason = reason;
    if (!reason.empty()) {
      one.accepted.push_back({std::ssize(history_.runs) - 1, progress.reason});
    }
  }
  for (const std::string& name : metrics) {
    if (const std::string_view cell = take_until(line, '\t'); !cell.empty()) {
      const std::size_t index =
          std::ranges::find(one.series, name, &Series::metric) - one.series.begin();
      if (index == one.series.size()) {
        one.series.push_back({name});
        progress.chains.emplace_back();
      }
      add_cell(cell, one.series[index], progress.chains[index]);
    }
  }
}

// Raw times move with the machine from one recording to the next, and their growth does not.
void HistoryReader::add_cell(std::string_view cell, Series& series, Chain& chain) const {
  const double value = take_amount(cell, /*may_be_zero=*/!series.metric.ends_with(metric::kTime));
  const std::size_t run = history_.runs.size() - 1;
  if (!cell.empty()) {
    const double baseline = take_amount(cell, false);
    const bool has_grown = !cell.empty();
    const double growth = has_grown ? take_amount(cell, false) : 1;
    if (chain.baseline > 0 && (baseline != chain.baseline || growth != chain.growth)) {
      series.new_baselines.push_back(run);
      chain.scale =
          has_grown ? chain.scale * (chain.baseline / chain.growth) / (baseline / growth) : 1;
    }
    chain = {baseline, growth, chain.scale};
  }
  series.values.resize(run + 1, kAbsent);
  series.values[run] = value * chain.scale;
}

History HistoryReader::finish() && {
  for (std::size_t number = 0; number < history_.cases.size(); ++number) {
    std::vector<Series>& all = history_.cases[number].series;
    for (std::size_t index = 0; index < all.size(); ++index) {
      all[index].values.resize(history_.runs.size(), kAbsent);
      for (double& value : all[index].values) {
        value /= progress_[number].chains[index].scale;
      }
    }
  }
  return std::move(history_);
}

}  // namespace perfgate
