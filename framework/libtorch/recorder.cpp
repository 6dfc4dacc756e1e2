#include "libtorch/recorder.h"

#include <ATen/Parallel.h>
#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/thread_name.h>
#include <torch/csrc/profiler/standalone/execution_trace_observer.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <thread>
#include <unordered_map>

#include "io/error.h"
#include "io/files.h"
#include "io/text.h"
#include "libtorch/operator_watch.h"
#include "libtorch/operators.h"
#include "libtorch/scrub.h"
#include "libtorch/values.h"
#include "model/intern.h"

// RecordFunction's layout depends on NDEBUG, and must match that of LibTorch's release builds.
#ifndef NDEBUG
#error "This file must be compiled with NDEBUG"
#endif

namespace perfgate {
namespace {

/// LibTorch does not say when it frees a storage, so each must be asked. Up to this many are asked
/// before every operator. More are asked less often, so that an operator's share stays the same.
constexpr std::size_t kAskedPerOperator = 1024;
/// With more, the peak may be too high by this factor, through storages not yet known to be gone.
constexpr double kPeakSlack = 1.002;

/// Under vmap or grad, an operator unwraps its tensors, and calls others that do the work.
bool will_unwrap(const at::RecordFunction& event) {
  return std::ranges::any_of(tensors_in(event.inputs()), is_wrapped);
}

bool is_autograd_thread() {
  thread_local const bool kIs = c10::getThreadName().starts_with("pt_autograd");
  return kIs;
}

/// The step's own operators, and those that autograd's device threads run while it waits, are kept
/// in order and with their data flow. Those of helper threads are only listed, after them and
/// sorted: their order is chance, and a replay would run in series what ran in parallel.
class Recorder : public OperatorWatcher {
 public:
  explicit Recorder(c10::Device device) : device_(device) {}

  Interest enter(const at::RecordFunction& event) override {
    const OperatorKind kind = classify_operator(event);
    if (kind == OperatorKind::kTransparent ||
        (kind == OperatorKind::kStock && will_unwrap(event))) {
      return Interest::kInside;
    }
    Open open = begin_call(event);
    if (kind == OperatorKind::kCustom) {
      end_call(open);  // It is listed as work, and the stock operators inside it are replayed.
      return Interest::kInside;
    }
    open_[std::this_thread::get_id()] = std::move(open);
    return Interest::kWhole;
  }

  void leave(const at::RecordFunction& event) override {
    Open& open = open_.at(std::this_thread::get_id());
    Call& call = open.call;
    bool only_aliases = !open.writes && !event.outputs().empty();
    const auto add_output = [&](const at::Tensor& tensor) {
      const bool plain = is_plain(tensor);
      call.opaque |= !plain;
      only_aliases &= plain && was_there(open, tensor.storage().unsafeGetStorageImpl());
      if (plain && !call.helper_thread) {
        open.step.outputs.push_back(add_result(tensor, open.step));
      }
      return add_type(open, tensor);
    };
    for (const c10::IValue& output : event.outputs()) {
      const Argument described = to_argument(output, add_output);
      only_aliases &= described.holds_tensors();
      if (described.holds_tensors()) {
        std::ranges::copy(described.integers(), std::back_inserter(call.outputs));
      } else if (call.op == "aten::_local_scalar_dense" && (output.isInt() || output.isDouble())) {
        read_.any_integer |= output.isInt();
        if (const double number = output.toScalar().toDouble(); !std::isnan(number)) {
          read_.numbers.insert(number);
        }
      }
    }
    call.view = only_aliases;
    call.opaque |= event.outputs().size() != event.num_outputs();  // It threw.
    for (const Place& place : open.step.outputs) {
      storages_[place.storage].in_replay |= !call.opaque;
    }
    end_call(open);
  }

  Recording finish() {
    collect_freed();
    for (const auto& [helped, times] : helper_calls_) {
      add_helper_call(helped.first, helped.second, times);
    }
    recording_.trace.storages = std::ssize(storages_);
    scrub(recording_.trace, read_);
    return std::move(recording_);
  }

 private:
  struct Storage {
    /// Being weak, this keeps the address from being reused, but not the data from being freed.
    c10::weak_intrusive_ptr<c10::StorageImpl> handle;
    bool in_replay = false;  ///< A replayed step makes it, or it is listed as an input.
    bool made_here = false;
    std::int64_t counted_bytes = 0;
  };

  /// An operator under way.
  struct Open {
    Call call;
    Step step;
    bool writes = false;
    /// On a helper thread, the call's tensors are indices into these and not into the trace's.
    std::vector<TensorType> types;
    std::vector<const c10::StorageImpl*> operands;  ///< Only on a helper thread.
  };

  Open begin_call(const at::RecordFunction& event) {
    Open open;
    Call& call = open.call;
    call.op = operator_name(event);
    call.helper_thread = at::in_parallel_region() ||
                         (std::this_thread::get_id() != own_thread_ && !is_autograd_thread());
    call.grad_mode = !call.helper_thread && c10::GradMode::is_enabled();
    call.opaque = call.helper_thread || !may_replay(call.op);
    open.writes = std::ranges::count(find_operator(call.op).writes, true) > 0;
    if (!call.helper_thread && ++operators_since_asking_ * kAskedPerOperator >= live_.size()) {
      collect_freed();
    }
    const auto add_input = [&](const at::Tensor& tensor) {
      if (!is_plain(tensor)) {
        call.opaque = true;
      } else if (call.helper_thread) {
        open.operands.push_back(tensor.storage().unsafeGetStorageImpl());
      } else {
        open.step.inputs.push_back(add_operand(tensor, call.opaque));
      }
      return add_type(open, tensor);
    };
    for (const c10::IValue& input : event.inputs()) {
      call.args.push_back(to_argument(input, add_input));
      call.opaque |= call.args.back().kind == "other";
    }
    return open;
  }

  void end_call(Open& open) {
    if (open.call.opaque) {
      blank_arguments(open.call);
      open.step.inputs.clear();
      open.step.outputs.clear();
    }
    if (open.call.helper_thread) {
      ++helper_calls_[{open.call, open.types}];
    } else {
      open.step.call = intern(open.call, recording_.trace.calls, call_indices_);
      recording_.trace.steps.push_back(open.step);
    }
  }

  void add_helper_call(Call call, const std::vector<TensorType>& types, std::int64_t times) {
    Trace& trace = recording_.trace;
    const auto in_trace = [&](std::vector<std::int64_t> tensors) {
      for (std::int64_t& tensor : tensors) {
        tensor = tensor == kNoTensor ? tensor : intern(types[tensor], trace.tensors, type_indices_);
      }
      return tensors;
    };
    for (Argument& argument : call.args) {
      if (argument.holds_tensors()) {
        argument.value = join(in_trace(argument.integers()), ",");
      }
    }
    call.outputs = in_trace(call.outputs);
    Step step;
    step.call = intern(call, trace.calls, call_indices_);
    trace.steps.insert(trace.steps.end(), times, step);
  }

  [[nodiscard]] bool was_there(const Open& open, const c10::StorageImpl* storage) const {
    return open.call.helper_thread ? std::ranges::count(open.operands, storage) > 0
                                   : known_.contains(storage);
  }

  std::int64_t add_type(Open& open, const at::Tensor& tensor) {
    if (!open.call.helper_thread) {
      return type_index(tensor);
    }
    open.types.push_back(type_of(tensor, device_));
    return std::ssize(open.types) - 1;
  }

  std::int64_t type_index(const at::Tensor& tensor) {
    return intern(type_of(tensor, device_), recording_.trace.tensors, type_indices_);
  }

  Place locate(const at::Tensor& tensor) {
    const auto [entry, added] =
        known_.emplace(tensor.storage().unsafeGetStorageImpl(), std::ssize(storages_));
    if (added) {
      storages_.push_back({.handle = tensor.storage().getWeakStorageImpl()});
    }
    return {entry->second, tensor.storage_offset()};
  }

  Place add_operand(const at::Tensor& tensor, bool opaque) {
    const Place place = locate(tensor);
    if (!opaque && !std::exchange(storages_[place.storage].in_replay, true)) {
      const c10::NoGradGuard no_grad;
      Input input = describe_contents(tensor, type_of(tensor, device_));
      input.storage = place.storage;
      input.tensor = type_index(tensor);
      recording_.trace.inputs.push_back(std::move(input));
    }
    return place;
  }

  Place add_result(const at::Tensor& tensor, Step& step) {
    const std::size_t known_before = storages_.size();
    const Place place = locate(tensor);
    Storage& storage = storages_[place.storage];
    if (storages_.size() > known_before) {
      storage.made_here = true;
      live_.push_back(place.storage);
    }
    if (storage.made_here && tensor.device().type() == device_.type()) {
      const auto bytes = static_cast<std::int64_t>(tensor.storage().nbytes());
      live_bytes_ += bytes - std::exchange(storage.counted_bytes, bytes);  // It may be resized.
      if (operators_since_asking_ > 0 &&
          static_cast<double>(live_bytes_) > kPeakSlack * static_cast<double>(sure_peak_bytes_)) {
        collect_freed(&step);  // Not the step before: this one may have read them.
      }
      recording_.output_peak_bytes = std::max(recording_.output_peak_bytes, live_bytes_);
    }
    return place;
  }

  /// They go to the latest finished step, unless `step` is given.
  void collect_freed(Step* step = nullptr) {
    std::erase_if(live_, [&](std::int64_t index) {
      const bool gone = storages_[index].handle.expired();
      if (gone) {
        live_bytes_ -= storages_[index].counted_bytes;
        (step == nullptr ? recording_.trace.steps.back() : *step).freed.push_back(index);
      }
      return gone;
    });
    operators_since_asking_ = 0;
    sure_peak_bytes_ = std::max(sure_peak_bytes_, live_bytes_);
  }

  c10::Device device_;
  Recording recording_;
  std::map<TensorType, std::int64_t> type_indices_;
  std::map<Call, std::int64_t> call_indices_;
  std::unordered_map<const c10::StorageImpl*, std::int64_t> known_;
  std::vector<Storage> storages_;
  std::vector<std::int64_t> live_;  ///< The storages made here that are not known to be gone.
  std::int64_t live_bytes_ = 0;
  std::int64_t sure_peak_bytes_ = 0;  ///< The most that was alive just after all were asked.
  std::size_t operators_since_asking_ = 0;

  std::thread::id own_thread_ = std::this_thread::get_id();
  std::map<std::thread::id, Open> open_;
  std::map<std::pair<Call, std::vector<TensorType>>, std::int64_t> helper_calls_;
  ReadValues read_;
};

}  // namespace

Recording record_trace(c10::Device device, const std::function<void()>& step) {
  Recorder recorder(device);
  const std::uint64_t first_node = at::sequence_number::peek();
  watch_operators(recorder, true, step);
  const auto nodes = static_cast<std::int64_t>(at::sequence_number::peek() - first_node);
  Recording recording = recorder.finish();
  recording.graph_nodes = nodes;
  return recording;
}

void write_execution_trace(const std::filesystem::path& path, const std::function<void()>& step) {
  namespace observer = torch::profiler::impl;
  const std::filesystem::path partial = path.parent_path() / fmt::format(".{}.json", getpid());
  const auto remove_partial = c10::make_scope_exit([&] { unlink(partial.c_str()); });
  write_file_atomically(partial, "");  // The observer would not say why it cannot write.
  if (observer::addExecutionTraceObserver(partial)) {
    const auto stop = c10::make_scope_exit([] { observer::removeExecutionTraceObserver(); });
    observer::enableExecutionTraceObserver();
    step();
  }
  std::string ending(2, ' ');  // Only the last brace of a trace starts a line.
  std::ifstream(partial).seekg(-2, std::ios::end).read(ending.data(), 2);
  if (ending != "\n}") {
    throw Error(path.string() + ": LibTorch left the trace unfinished; is the disk full?");
  }
  std::filesystem::rename(partial, path);
}

}  // namespace perfgate
