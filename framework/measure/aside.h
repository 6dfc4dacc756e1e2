#pragma once

// What a step can tell the meters while it runs. All of it is of the calling thread.

#include <functional>
#include <optional>

namespace perfgate {

/// Begins or ends a part of the step that counts in no metric, as `before_each` does not. It must
/// have ended when the step returns.
void set_aside(bool begins);

/// Hears of each set_aside() for its lifetime. The latest one hears first of a beginning, and last
/// of an end, so a stopwatch counts the work of no other.
class AsideListener {
 public:
  explicit AsideListener(std::function<void(bool begins)> hear);
  AsideListener(const AsideListener&) = delete;
  AsideListener& operator=(const AsideListener&) = delete;
  ~AsideListener();

 private:
  friend void set_aside(bool begins);
  void tell(bool begins) const;

  std::function<void(bool)> hear_;
  AsideListener* outer_;
};

/// A step that times itself adds to this, and a Stopwatch clears it.
std::optional<double>& told_ns();

}  // namespace perfgate
