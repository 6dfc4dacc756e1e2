#pragma once

#include <cstdint>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace perfgate {

/// On a terminal, one line that is redrawn. In a log, a plain line for each task. The time left
/// assumes that work to come goes at the pace of the work so far.
class Progress {
 public:
  /// On standard error.
  explicit Progress(std::vector<double> work);
  /// `work` is each task's share, in any unit. `clock` gives seconds.
  Progress(std::ostream& stream, bool terminal, std::vector<double> work,
           std::function<double()> clock);

  void begin(const std::string& title);
  void show_run(std::int64_t done, std::int64_t runs) const;
  /// For a task of many small parts, and cheap enough to call for each: it shows five of them a
  /// second on a terminal, and one in five seconds in a log.
  void show_part(const char* part, std::int64_t done, std::int64_t parts);
  /// Says what `title` is doing, which may be a part of the task. It is as cheap, and a log gets no
  /// line twice in a row. It needs no begin().
  void show_stage(const std::string& title, const std::string& stage);
  /// Makes room for other output.
  void clear() const;
  /// A task that was not `measured` says nothing about the pace.
  void end(bool measured);

 private:
  void show(const char* part, std::int64_t done, std::int64_t parts) const;
  [[nodiscard]] bool is_due();
  [[nodiscard]] std::string time_left(double share_done) const;

  std::ostream* stream_;
  bool terminal_;
  std::vector<double> work_;
  std::function<double()> clock_;
  std::size_t index_ = 0;
  std::string heading_;
  std::string stage_;
  double began_ = 0;
  double shown_ = clock_();
  double measured_work_ = 0;
  double measured_seconds_ = 0;
};

}  // namespace perfgate
