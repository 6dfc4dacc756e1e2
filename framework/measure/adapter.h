#pragma once

// All that a worker asks of LibTorch.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "measure/sampler.h"
#include "model/environment.h"
#include "model/trace.h"

namespace perfgate {

struct Recording {
  Trace trace;
  /// The most bytes of operator outputs alive at once on the device, those of helper threads aside.
  /// No kernel's scratch is in it, so it is the same on any hardware.
  std::int64_t output_peak_bytes = 0;
  std::int64_t graph_nodes = 0;  ///< What its own thread added to autograd's graph.
};

using Action = std::function<void()>;
using CallListener = void (*)(const void* place_on_stack, std::string_view name);

/// As it stands, it is for a program without LibTorch: one that runs on the CPU, and has no tensors
/// or operators. libtorch/adapter.cpp overrides it, with the functions of that folder.
class Adapter {
 public:
  Adapter() = default;
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;
  virtual ~Adapter() = default;

  /// Before any device is opened: that then counts no memory.
  virtual void keep_allocator() {}
  /// These two are of the device that PERFGATE_DEVICE names, and throw an Error if it is absent.
  virtual bool is_on_gpu();
  virtual std::unique_ptr<Device> open_device();
  /// Leaves `build_type`, which is the test binary's to say.
  virtual Environment describe(const Device& device);

  /// Makes the device under test the current one.
  virtual void enter_device() {}
  virtual void seed() {}
  virtual int threads() { return 1; }
  virtual void set_threads(int /*threads*/) {}
  virtual GlobalSettings settings(const Device& /*device*/) { return {}; }
  virtual bool first_call_varies() { return false; }
  /// Gives `action`, with its backward passes on the calling thread.
  virtual Action on_own_thread(Action action) { return action; }
  /// While this is set, no watcher sees the calling thread's operators.
  virtual void hide_operators(bool /*hidden*/) {}

  virtual Recording record(const Action& step);
  virtual Subject make_replay(const Trace& trace, const GlobalSettings& settings);
  virtual Profile profile(Device& /*device*/, Clock& /*clock*/, const Action& /*step*/,
                          const Action& /*before_each*/) {
    return {};
  }
  virtual void watch_calls(CallListener /*enter*/, CallListener /*leave*/, const Action& action) {
    action();
  }
  virtual void write_trace(const std::filesystem::path& path, const Action& step);

  /// The message of the exception being handled.
  virtual std::string exception_text();
};

/// LibTorch's, if the program has linked it or loaded it before the first call.
Adapter& adapter();

/// The one that PERFGATE_DEVICE names, or "auto".
std::string name_of_device();

}  // namespace perfgate
