#pragma once

#include <c10/core/Device.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "measure/sampler.h"
#include "model/environment.h"
#include "model/trace.h"

namespace perfgate {

/// A subject that runs a valid trace under the given settings, with outputs wired to later inputs
/// and freed where the step freed them. It is rehearsed once; this throws if that fails, or if a
/// setting has changed and cannot be put back.
Subject make_replay(const Trace& trace, const GlobalSettings& settings, c10::Device device);

/// The same replay, for a caller that times each step or carries on after a failure. A pass goes
/// through all the steps in order, and a step that is skipped or that threw needs only finish().
class StepReplayer {
 public:
  StepReplayer() = default;
  StepReplayer(const StepReplayer&) = delete;
  StepReplayer& operator=(const StepReplayer&) = delete;
  virtual ~StepReplayer() = default;

  /// Builds the arguments of a step that is not opaque.
  virtual void prepare(std::size_t step) = 0;
  /// Runs the operator, and nothing else.
  virtual void call(std::size_t step) = 0;
  /// The storages that the call should have made, but whose results are not as the trace says.
  [[nodiscard]] virtual std::vector<std::int64_t> misfits(std::size_t step) const = 0;
  /// Passes the results on, and frees what no later step needs.
  virtual void finish(std::size_t step) = 0;

  /// From now on the storage has made-up contents, unless it is an input already.
  virtual void add_input(const Input& input) = 0;
  /// In-place operators would otherwise drive their inputs to denormals or infinity.
  virtual void restore_inputs() = 0;
};

/// Changes the thread's gradient mode, and does not put it back.
std::unique_ptr<StepReplayer> make_step_replayer(const Trace& trace, c10::Device device);

}  // namespace perfgate
