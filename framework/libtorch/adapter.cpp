#include "measure/adapter.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>

#include "libtorch/cpu_device.h"
#include "libtorch/exceptions.h"
#include "libtorch/operator_watch.h"
#include "libtorch/profiler.h"
#include "libtorch/recorder.h"
#include "libtorch/replayer.h"
#include "libtorch/runtime.h"

namespace perfgate {

/// <perfgate/core.h> declares it.
c10::Device device() {
  static const c10::Device kDevice = select_device(name_of_device());
  return kDevice;
}

namespace {

class LibTorchAdapter : public Adapter {
 public:
  void keep_allocator() override { keep_cpu_allocator(); }
  bool is_on_gpu() override { return device().is_cuda(); }
  std::unique_ptr<Device> open_device() override { return perfgate::open_device(device()); }
  Environment describe(const Device& opened) override { return describe_environment(opened); }

  void enter_device() override { make_current(device()); }
  void seed() override { seed_generators(); }
  int threads() override { return at::get_num_threads(); }
  void set_threads(int threads) override { set_thread_count(threads); }
  GlobalSettings settings(const Device& opened) override { return read_global_settings(opened); }
  bool first_call_varies() override { return searches_for_kernels(); }
  Action on_own_thread(Action action) override {
    return without_autograd_threads(std::move(action));
  }
  void hide_operators(bool hidden) override { at::enableRecordFunction(!hidden); }

  Recording record(const Action& step) override { return record_trace(device(), step); }
  Subject make_replay(const Trace& trace, const GlobalSettings& stored) override {
    return perfgate::make_replay(trace, stored, device());
  }
  Profile profile(Device& opened, Clock& clock, const Action& step,
                  const Action& before_each) override {
    return profile_step(opened, clock, step, before_each);
  }
  void watch_calls(CallListener enter, CallListener leave, const Action& action) override {
    watch_named_calls(enter, leave, action);
  }
  void write_trace(const std::filesystem::path& path, const Action& step) override {
    write_execution_trace(path, step);
  }

  std::string exception_text() override { return current_exception_text(); }
};

}  // namespace
}  // namespace perfgate

extern "C" perfgate::Adapter* perfgate_libtorch_adapter() {
  return new perfgate::LibTorchAdapter();
}
