#include "sources/ops/engine/runner.h"

#include <ATen/record_function.h>
#include <c10/core/Event.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <deque>

#include "io/text.h"
#include "libtorch/exceptions.h"
#include "libtorch/runtime.h"
#include "sources/ops/engine/workload.h"

namespace perfgate::ops {
namespace {

class StreamEvents : public Events {
 public:
  explicit StreamEvents(c10::Device device) : device_(device) {}

  std::size_t record() override {
    // Only with this flag does an event keep its time.
    events_.emplace_back(device_.type(), c10::EventFlag::BACKEND_DEFAULT)
        .record(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
    return events_.size() - 1;
  }

  double between_ms(std::size_t from, std::size_t to) override {
    return events_[from].elapsedTime(events_[to]);
  }

 private:
  c10::Device device_;
  std::deque<c10::Event> events_;
};

}  // namespace

Runner::Runner(const RunOptions& options)
    : options_(options),
      torch_device_(select_device(options.device)),
      device_(open_device(torch_device_)) {
  for (const std::int64_t calls : {options.warmup, options.iterations}) {
    if (calls < 0 || calls > kMaxCalls) {
      throw Error(
          fmt::format("warm-up and iterations must be from 0 to {}, not {}", kMaxCalls, calls));
    }
  }
}

Result Runner::run(const Case& one) {
  Result result;
  try {
    if (options_.warmup + options_.iterations > 0 || !one.skip_reason.empty()) {
      const c10::AutoGradMode recording(true);
      make_current(torch_device_);
      const std::unique_ptr<Passes> workload = make_workload(one, torch_device_);
      SystemClock clock;
      StreamEvents events(torch_device_);
      const std::string label = one.run_id();
      RECORD_USER_SCOPE(label.c_str());
      time_passes(*workload, {device_.get(), &clock, &events}, options_, label, result);
    }
  } catch (const Unavailable& absence) {
    result = {.status = Result::Status::kSkipped, .message = absence.what()};
  } catch (const std::exception&) {
    result = {.status = Result::Status::kError, .message = current_exception_text()};
  }
  result.op_name = one.entry->name;
  result.id = one.id;
  return result;
}

void write_chrome_trace(const std::string& path, c10::Device device,
                        const std::function<void()>& work) {
  namespace profiler = torch::profiler::impl;
  const profiler::ProfilerConfig config(profiler::ProfilerState::KINETO,
                                        /*report_input_shapes=*/true);
  std::set activities{profiler::ActivityType::CPU};
  if (device.is_cuda()) {
    activities.insert(profiler::ActivityType::CUDA);
  }
  torch::autograd::profiler::prepareProfiler(config, activities);
  torch::autograd::profiler::enableProfiler(config, activities);
  work();
  torch::autograd::profiler::disableProfiler()->save(path);
}

}  // namespace perfgate::ops
