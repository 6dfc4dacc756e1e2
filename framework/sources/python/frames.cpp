// It follows calls through Python's profiling hook. Reading the interpreter's frames in a signal's
// handler would cost the step less, but takes the internals of each version, and may find them half
// written.

#include "sources/python/frames.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <filesystem>
#include <unordered_map>
#include <vector>

#include "io/text.h"
#include "measure/heap.h"
#include "stacks/scopes.h"

namespace perfgate::python {
namespace {

namespace nb = nanobind;

struct Function {
  bool is_own = false;
  std::uintptr_t number = 0;  ///< Given when it is first shown.
};

struct OpenCall {
  bool is_shown = false;
  bool is_own = true;
  std::uintptr_t innermost_own = 0;
};

struct Calls {
  std::function<bool(const std::string&)> is_own_file;
  std::unordered_map<const void*, Function> functions;  ///< By their code, or a built-in's entry.
  std::vector<OpenCall> open{1};                        ///< The first stands for the gate.
};
thread_local Calls* thread_calls = nullptr;

NamedFrame name_code(nb::handle code, bool is_own) {
  const std::string file =
      std::filesystem::path(nb::cast<std::string>(code.attr("co_filename"))).filename();
  return {{nb::cast<std::string>(code.attr("co_qualname")), file,
           is_own ? FrameKind::kOwn : FrameKind::kLibrary},
          fmt::format("{}:{}", file, nb::cast<int>(code.attr("co_firstlineno")))};
}

void open_call(Calls& calls, Function& function, const auto& name) {
  const OpenCall caller = calls.open.back();
  const bool is_wanted = function.is_own || caller.is_own;
  if (is_wanted && function.number == 0) {
    function.number = number_frame(name());
  }
  const bool is_shown = is_wanted && function.number < kMaxScopes;
  calls.open.push_back({is_shown, function.is_own,
                        is_shown && function.is_own ? function.number : caller.innermost_own});
  if (is_shown) {
    enter_function(function.number);
  }
}

void close_call(Calls& calls) {
  if (calls.open.back().is_shown) {
    leave_function();
  }
  calls.open.resize(std::max<std::size_t>(calls.open.size() - 1, 1));
}

void follow_event(Calls& calls, PyFrameObject* frame, int event, PyObject* callee) {
  if (event == PyTrace_CALL) {
    const auto code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    const auto [known, is_new] = calls.functions.try_emplace(code.ptr());
    Function& function = known->second;
    if (is_new) {
      code.inc_ref();  // So no other takes its address.
      function.is_own = calls.is_own_file(nb::cast<std::string>(code.attr("co_filename")));
    }
    open_call(calls, function, [&] { return name_code(code, function.is_own); });
  } else if (event == PyTrace_C_CALL) {
    const PyMethodDef* const entry =
        PyCFunction_Check(callee) ? reinterpret_cast<PyCFunctionObject*>(callee)->m_ml : nullptr;
    open_call(calls, calls.functions[entry], [&] {
      return NamedFrame{
          {entry != nullptr ? entry->ml_name : "", "native code", FrameKind::kLibrary}};
    });
  } else {
    close_call(calls);
  }
}

int hear_event(PyObject* /*self*/, PyFrameObject* frame, int event, PyObject* callee) {
  const heap::Pause uncounted;
  try {
    follow_event(*thread_calls, frame, event, callee);
    return 0;
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    return -1;
  }
}

}  // namespace

FrameWatch::FrameWatch(std::function<bool(const std::string&)> is_own) {
  const heap::Pause uncounted;
  if (thread_calls == nullptr) {
    thread_calls = new Calls();  // What it has learnt serves the next turn.
  }
  thread_calls->is_own_file = std::move(is_own);
  heap::interpreted_caller = [] {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a frame's number stands where an address does.
    return reinterpret_cast<void*>(thread_calls != nullptr ? thread_calls->open.back().innermost_own
                                                           : 0);
  };
  PyEval_SetProfile(hear_event, nullptr);
}

FrameWatch::~FrameWatch() {
  PyEval_SetProfile(nullptr, nullptr);
  heap::interpreted_caller = nullptr;
  while (thread_calls->open.size() > 1) {
    close_call(*thread_calls);
  }
}

}  // namespace perfgate::python
