#include "worker/session.h"

#include <cstdlib>

#include "gate/settings.h"
#include "io/text.h"
#include "measure/host.h"
#include "worker/build_info.h"
#include "worker/case_server.h"
#include "worker/page_mover.h"
#include "worker/teardown.h"

namespace perfgate {

CaseInfo describe_case(const std::string& test, const Options& options) {
  CaseInfo info{.id = {test, options.label, {}},
                .limits = {options.threshold_percent, options.memory_threshold_percent,
                           static_cast<std::int64_t>(
                               std::min<std::uint64_t>(options.leak_limit_bytes, INT64_MAX)),
                           options.max_overhead},
                .threads = options.threads,
                .replay = options.replay,
                .budget_seconds = options.budget_seconds,
                .timeout_seconds = options.timeout_seconds,
                .advisory = options.advisory,
                .has_twin = static_cast<bool>(options.twin),
                .items = options.items,
                .bytes = options.bytes};
  for (const Param& param : options.params) {
    info.id.params[param.name] = param.value;
  }
  if (options.threads != 1) {
    info.id.params["perfgate.threads"] = fmt::to_string(options.threads);
  }
  if (options.flush_l2) {
    info.id.params["perfgate.flush_l2"] = "true";
  }
  info.check_options();
  return info;
}

std::unique_ptr<Session> Session::join() {
  std::optional<Channel> channel = Channel::inherit(kWorkerVariable);
  if (!channel) {
    return nullptr;
  }
  is_plain_process() ? adapter().keep_allocator() : apply_allocator_policy(/*shift_now=*/false);
  return std::make_unique<Session>(*std::move(channel));
}

void Session::greet(Source& source) {
  source_ = &source;
  if (is_plain_process()) {
    plain_.emplace(source.fixed_load_ns());
    receive_or_exit(channel_);  // That which woke it.
  }
  Hello hello;
  hello.runs_plain = true;
  try {
    settings_from_environment();  // It refuses a variable that means nothing.
    device_ = adapter().open_device();
    Environment& environment = hello.environment = adapter().describe(*device_);
    environment.build_type =
        perfgate_build_type != nullptr ? perfgate_build_type() : PERFGATE_BUILD_TYPE;
    if (source.keeps_threads() && adapter().threads() != 1) {
      environment.kernels += fmt::format(", {} threads", adapter().threads());
    }
    hello.device_id = device_->id();
    hello.baselines = perfgate_baselines_folder != nullptr ? perfgate_baselines_folder() : "";
    hello.selected = source.tests(/*only_selected=*/true);
    hello.code = source.code();
    source.complete(hello);
    send_message(channel_, hello);
  } catch (...) {
    refuse(adapter().exception_text());
  }
  // The orchestrator says to proceed once it has the device to itself.
  Message request = receive_or_exit(channel_);
  for (; std::holds_alternative<ListTests>(request); request = receive_or_exit(channel_)) {
    hello.tests = source.tests(/*only_selected=*/false);
    send_message(channel_, hello);
  }
  PageMover::mark_start();
  shift_heap(std::get<Proceed>(request).layout);
  adapter().enter_device();
  if (!source.keeps_threads()) {
    adapter().set_threads(1);
  }
  adapter().seed();
  if (plain_) {
    plain_->resident.emplace(hello.code);
  } else {
    device_->set_counting(true);
  }
}

void Session::refuse(const std::string& reason) {
  send_message(channel_, Failure{reason});
  std::_Exit(EXIT_FAILURE);
}

void Session::serve(const CaseInfo& info, const Loop& loop, const Options& options) {
  skip_teardown_of_libraries();
  if (has_ended()) {
    return;  // A test that has already failed or skipped itself is not worth measuring.
  }
  if (!source_->keeps_threads()) {
    adapter().set_threads(options.threads);
  }
  send_message(channel_, info);
  serve_case(channel_, {device_.get(), source_, &outcome_, &plain_}, loop, options);
}

void Session::fail(const std::string& message) {
  outcome_.failure = outcome_.failure.value_or(message);
}

void Session::skip(const std::string& reason) {
  const std::string line = perfgate::join(split(reason, '\n'), " ");
  outcome_.skip_reason = line.empty() ? "no reason given" : line;
}

void Session::finish() {
  device_.reset();  // CUDA is gone by the time that static objects are destroyed.
  send_message(channel_, outcome_);
}

}  // namespace perfgate
