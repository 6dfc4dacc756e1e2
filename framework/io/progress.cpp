#include "io/progress.h"

#include <unistd.h>

#include <iostream>
#include <numeric>
#include <span>
#include <utility>

#include "io/system.h"
#include "io/text.h"

namespace perfgate {
namespace {

/// A line that wraps cannot be redrawn.
constexpr std::size_t kStageWidth = 79;
constexpr std::size_t kTitleWidth = 44;

std::string fit(const std::string& text, std::size_t width) {
  return text.size() <= width ? text : "..." + text.substr(text.size() - width + 3);
}

std::string format_duration(double seconds) {
  if (seconds < 100) {
    return format_fixed(seconds, 0) + " s";
  }
  return seconds < 6000 ? format_fixed(seconds / 60, 0) + " min"
                        : format_fixed(seconds / 3600, 1) + " h";
}

}  // namespace

Progress::Progress(std::vector<double> work)
    : Progress(std::cerr, is_terminal(STDERR_FILENO), std::move(work), steady_seconds) {}

Progress::Progress(std::ostream& stream, bool terminal, std::vector<double> work,
                   std::function<double()> clock)
    : stream_(&stream), terminal_(terminal), work_(std::move(work)), clock_(std::move(clock)) {}

void Progress::begin(const std::string& title) {
  heading_ = fmt::format("[{}/{}] {}", index_ + 1, work_.size(),
                         one_line(terminal_ ? fit(title, kTitleWidth) : title));
  began_ = shown_ = clock_();
  *stream_ << heading_ << time_left(0) << (terminal_ ? "" : "\n") << std::flush;
}

void Progress::show_run(std::int64_t done, std::int64_t runs) const {
  if (terminal_) {
    show("run", done, runs);
  }
}

void Progress::show_part(const char* part, std::int64_t done, std::int64_t parts) {
  if (is_due()) {
    show(part, done, parts);
  }
}

void Progress::show_stage(const std::string& title, const std::string& stage) {
  const std::string line =
      fmt::format("{}{}: {}", heading_.substr(0, heading_.find(' ') + 1), one_line(title), stage);
  if (line != stage_ && is_due()) {
    stage_ = line;
    clear();
    *stream_ << (terminal_ ? fit(line, kStageWidth) : line + "\n") << std::flush;
  }
}

bool Progress::is_due() {
  const bool due = clock_() - shown_ >= (terminal_ ? 0.2 : 5);
  shown_ = due ? clock_() : shown_;
  return due;
}

void Progress::show(const char* part, std::int64_t done, std::int64_t parts) const {
  clear();
  *stream_ << fmt::format("{}, {} {} of {}{}{}", heading_, part, done, parts,
                          time_left(static_cast<double>(done) / static_cast<double>(parts)),
                          terminal_ ? "" : "\n")
           << std::flush;
}

void Progress::clear() const {
  if (terminal_) {
    *stream_ << "\r\033[K" << std::flush;
  }
}

void Progress::end(bool measured) {
  clear();
  if (measured) {
    measured_work_ += work_[index_];
    measured_seconds_ += clock_() - began_;
  }
  ++index_;
}

std::string Progress::time_left(double share_done) const {
  const double current = share_done * work_[index_];
  if (measured_work_ + current <= 0) {
    return "";
  }
  const auto open = std::span(work_).subspan(index_);
  const double pace = (measured_seconds_ + clock_() - began_) / (measured_work_ + current);
  return fmt::format(", about {} left",
                     format_duration(pace * std::accumulate(open.begin(), open.end(), -current)));
}

}  // namespace perfgate
