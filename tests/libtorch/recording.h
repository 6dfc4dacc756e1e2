#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "io/codec.h"
#include "libtorch/recorder.h"
#include "libtorch/replayer.h"

namespace perfgate {

using Action = std::function<void()>;

inline std::string stored_text(const Trace& trace) { return encode(trace).to_document(); }

/// The trace as a baseline gives it back, validated.
inline Trace record(const Action& step) {
  return decode<Trace>(JsonNode::parse(stored_text(record_trace(c10::kCPU, step).trace), "trace"));
}

inline Trace record_replay(const Trace& trace) {
  const Subject replay = make_replay(trace, {}, c10::kCPU);
  return record([&] { replay.loop(1); });
}

inline std::string operators_in(const Trace& trace) {
  std::vector<std::string> names;
  for (const Step& step : trace.steps) {
    const Call& call = trace.calls[step.call];
    names.push_back(
        fmt::format("{}{}{}", call.op, call.view ? "(view)" : "", call.opaque ? "(opaque)" : ""));
  }
  return join(names, " ");
}

}  // namespace perfgate
