#include "libtorch/operators.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "io/error.h"
#include "io/text.h"

namespace perfgate {
namespace {

/// Autocast converts the arguments, and then calls the operator again with itself turned off.
bool will_autocast(const c10::OperatorHandle& handle) {
  constexpr std::array kKeys{c10::DispatchKey::AutocastCPU, c10::DispatchKey::AutocastCUDA};
  return std::ranges::any_of(kKeys, [&](c10::DispatchKey key) {
    return !c10::impl::tls_is_dispatch_key_excluded(key) && handle.hasKernelForDispatchKey(key);
  });
}

}  // namespace

OperatorKind classify_operator(const at::RecordFunction& call) {
  const auto name = call.operator_name();
  const auto handle = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  if (!handle) {
    return OperatorKind::kTransparent;
  }
  if (!name->name.starts_with("aten::")) {
    return OperatorKind::kCustom;
  }
  // Below composites, every tensor that autograd saves is some recorded operator's output.
  const bool composite =
      handle->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
      !handle->hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
      !handle->hasKernelForDispatchKey(c10::DispatchKey::CUDA);
  return composite || will_autocast(*handle) ? OperatorKind::kTransparent : OperatorKind::kStock;
}

std::string operator_name(const at::RecordFunction& call) {
  const std::string overload = call.overload_name();
  return overload.empty() ? call.name() : fmt::format("{}.{}", call.name(), overload);
}

bool may_replay(const std::string& name) {
  constexpr std::array kRefused{"aten::from_file",
                                "aten::save",
                                "aten::_print",  // Files and streams.
                                "aten::set",
                                "aten::_reshape_alias_copy",
                                "aten::_nested_view_from",  // Unchecked views.
                                "aten::_cufft_",
                                "aten::record_stream",  // The state of the process.
                                "aten::_assert",
                                "aten::_test_"};
  return name.starts_with("aten::") &&
         std::ranges::none_of(kRefused, [&](const char* start) { return name.starts_with(start); });
}

Overload find_operator(const std::string& name) {
  const std::size_t dot = name.find('.');
  const auto handle = c10::Dispatcher::singleton().findSchema(
      {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)});
  if (!handle) {
    throw Error("this LibTorch has no operator " + one_line(name));
  }
  Overload overload{name,
                    &handle->schema(),
                    [op = *handle](Stack& stack) { op.callBoxed(stack); },
                    {},
                    handle->hasComputedKernelForDispatchKey(c10::DispatchKey::CPU),
                    handle->hasComputedKernelForDispatchKey(c10::DispatchKey::CUDA)};
  for (const c10::Argument& argument : handle->schema().arguments()) {
    overload.writes.push_back(argument.alias_info() != nullptr && argument.alias_info()->isWrite());
  }
  return overload;
}

Overload replayable_operator(const Call& call) {
  if (!may_replay(call.op)) {
    throw Error(one_line(call.op) + " may not be replayed");
  }
  Overload overload = find_operator(call.op);
  if (overload.writes.size() != call.args.size()) {
    throw Error(fmt::format("{} takes {} arguments, not {}", call.op, overload.writes.size(),
                            call.args.size()));
  }
  return overload;
}

const std::vector<Overload>& find_overloads(const std::string& name) {
  // Looking up is slow, and a sweep or a trace asks for one name many times.
  static std::map<std::string, std::vector<Overload>> cache;
  const bool asked_before = cache.contains(name);
  std::vector<Overload>& overloads = cache[name];
  // Another library's operator may have been loaded since.
  if (asked_before && (!overloads.empty() || name.starts_with("aten::"))) {
    return overloads;
  }
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& known : dispatcher.getAllOpNames()) {
    if (known.name == name && dispatcher.findSchema(known)) {
      overloads.push_back(find_operator(c10::toString(known)));
    }
  }
  std::ranges::sort(overloads, {}, [](const Overload& overload) {
    return std::pair(overload.name.size(), overload.name);
  });
  return overloads;
}

std::vector<std::string> operator_names() {
  std::set<std::string> names;
  for (const c10::OperatorName& known : c10::Dispatcher::singleton().getAllOpNames()) {
    names.insert(known.name);
  }
  return {names.begin(), names.end()};
}

}  // namespace perfgate
