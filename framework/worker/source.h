#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gate/protocol.h"
#include "measure/adapter.h"
#include "measure/own_code.h"
#include "stacks/sampler.h"

namespace perfgate {

/// A framework in which users write cases. It finds them and hands over their steps, and times
/// nothing. The defaults suit a compiled program whose steps are functions.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] virtual std::vector<std::string> tests(bool only_selected) const = 0;
  /// Whether its tests were written for another tool, under which the program chooses how many
  /// threads LibTorch has.
  [[nodiscard]] virtual bool keeps_threads() const { return false; }
  /// These two add what only it knows.
  virtual void complete(Hello& /*hello*/) const {}
  virtual void complete(Counts& /*counts*/) const {}
  [[nodiscard]] virtual LoadedCode code() const { return list_loaded_code(); }
  /// The processor time of the part of its start that no commit changes, if that is more than
  /// LibTorch's initialisers.
  [[nodiscard]] virtual std::int64_t fixed_load_ns() const { return 0; }

  /// Runs `action` so that the heap's meter sees the memory of any pool of its own.
  virtual void while_counting(const Action& action) { action(); }
  /// Runs `action` so that stacks show the functions that it interprets.
  virtual void while_naming(const Action& action) { action(); }
  /// As in a WatchedStep.
  virtual void let_go() {}
  /// As in a SampledStep.
  [[nodiscard]] virtual std::optional<OuterFrame> outer_frame() const { return std::nullopt; }
};

}  // namespace perfgate
