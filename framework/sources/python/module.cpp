// The worker as Python's extension. The interpreter also preloads it, for its hooks.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "measure/process_tree.h"
#include "model/test_filter.h"
#include "sources/python/frames.h"
#include "sources/python/pools.h"
#include "worker/session.h"

namespace perfgate {

/// It imports torch first, as a binary loads LibTorch.
extern const bool kWaitsItself = true;

namespace python {
namespace {

namespace nb = nanobind;
using Strings = std::vector<std::string>;

/// The server runs without the GIL, which an operator's thread may need.
template <class Watch>
void run_under(const Action& action, const auto&... arguments) {
  const nb::gil_scoped_acquire gil;
  const Watch watch(arguments...);
  const nb::gil_scoped_release no_gil;
  action();
}

/// `program` is a perfgate.program.Program.
class PythonWorker : public Source {
 public:
  explicit PythonWorker(nb::object program) : program_(std::move(program)) {
    if (!session_) {
      throw Error("only the perfgate command can start a worker");
    }
    wait_if_plain();
  }

  std::string greet(Strings tests, const std::string& filter) {
    tests_ = std::move(tests);
    selected_ = filter_tests(tests_, filter);
    session_->greet(*this);
    return selected_.at(0);
  }

  /// With no `threads`, it leaves torch those that it has.
  void serve(const nb::callable& step, Options options, const Strings& params,
             std::optional<int> threads, const nb::object& twin, const nb::object& before_each) {
    for (std::size_t index = 0; index + 1 < params.size(); index += 2) {
      options.params.emplace_back(params[index], params[index + 1]);
    }
    options.threads = threads.value_or(1);
    options.twin = as_action(twin);
    options.before_each = as_action(before_each);
    const CaseInfo info = describe_case(selected_.at(0), options);
    if (threads) {
      adapter().set_threads(*threads);
    }
    const nb::gil_scoped_release no_gil;
    session_->serve(info, [&](std::int64_t calls) { call(step, calls); }, options);
  }

  Session& session() { return *session_; }

 private:
  template <class Value>
  [[nodiscard]] Value ask(const char* method, const auto&... arguments) const {
    const nb::gil_scoped_acquire gil;
    return nb::cast<Value>(program_.attr(method)(arguments...));
  }

  [[nodiscard]] Strings tests(bool only_selected) const override {
    return only_selected ? selected_ : tests_;
  }
  [[nodiscard]] bool keeps_threads() const override { return true; }
  [[nodiscard]] std::int64_t fixed_load_ns() const override { return fixed_load_ns_; }

  void complete(Hello& hello) const override {
    std::string& kernels = hello.environment.kernels;
    kernels += (kernels.empty() ? "" : ", ") + ask<std::string>("interpreter");
    hello.environment.build_type = "Release";
    hello.baselines = ask<std::string>("baselines");
  }

  void complete(Counts& counts) const override {
    counts.settings.merge(ask<GlobalSettings>("versions"));
  }

  [[nodiscard]] LoadedCode code() const override {
    LoadedCode code = list_loaded_code();
    code.program = ask<std::string>("file");
    code.installed = ask<Strings>("installed");
    code.own_packages = ask<Strings>("own_packages");
    code.modules = ask<Strings>("modules", code.libraries);
    return code;
  }

  void while_counting(const Action& action) override {
    ask<bool>("has_pools") ? run_under<PoolMeter>(action) : action();
  }

  void while_naming(const Action& action) override {
    run_under<FrameWatch>(action,
                          [this](const std::string& file) { return ask<bool>("is_own", file); });
  }

  /// Garbage in a cycle is no leak. Nor are the names that the cache of types' attributes keeps,
  /// which can take many thousand calls to fill it.
  void let_go() override {
    const nb::gil_scoped_acquire gil;
    PyType_ClearCache();
    PyGC_Collect();
  }

  void call(nb::handle function, std::int64_t calls) {
    const nb::gil_scoped_acquire gil;
    for (; calls > 0; --calls) {
      PyObject* const result = PyObject_CallNoArgs(function.ptr());
      if (result == nullptr) {
        const nb::python_error error;
        if (const auto reason = ask<std::optional<std::string>>("skip_reason", error.value())) {
          session_->skip(*reason);
        }
        throw Error(ask<std::string>("describe", error.value()));
      }
      Py_DECREF(result);
    }
  }

  Action as_action(nb::handle function) {
    return function.is_none() ? Action() : [this, function] { call(function, 1); };
  }

  nb::object program_;
  std::int64_t fixed_load_ns_ = process_ns();
  std::unique_ptr<Session> session_ = Session::join();
  Strings tests_;
  Strings selected_;
};

void define_module(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(nb::init())
      .def_rw("label", &Options::label)
      .def_rw("threshold_percent", &Options::threshold_percent)
      .def_rw("memory_threshold_percent", &Options::memory_threshold_percent)
      .def_rw("leak_limit_bytes", &Options::leak_limit_bytes)
      .def_rw("flush_l2", &Options::flush_l2)
      .def_rw("replay", &Options::replay)
      .def_rw("budget_seconds", &Options::budget_seconds)
      .def_rw("timeout_seconds", &Options::timeout_seconds)
      .def_rw("advisory", &Options::advisory)
      .def_rw("max_overhead", &Options::max_overhead)
      .def_rw("items", &Options::items)
      .def_rw("bytes", &Options::bytes);
  using Text = const std::string&;
  nb::class_<PythonWorker>(module, "Worker")
      .def(nb::init<nb::object>())
      .def("greet", &PythonWorker::greet)
      .def("serve", &PythonWorker::serve, nb::arg("step"), nb::arg("options"), nb::arg("params"),
           nb::arg("threads").none(), nb::arg("twin").none(), nb::arg("before_each").none())
      .def("refuse", [](PythonWorker& self, Text reason) { self.session().refuse(reason); })
      .def("fail", [](PythonWorker& self, Text message) { self.session().fail(message); })
      .def("skip", [](PythonWorker& self, Text reason) { self.session().skip(reason); })
      .def("finish", [](PythonWorker& self) { self.session().finish(); });
}

}  // namespace
}  // namespace python
}  // namespace perfgate

NB_MODULE(_perfgate_worker, module) { perfgate::python::define_module(module); }
