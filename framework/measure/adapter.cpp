#include "measure/adapter.h"

#include <dlfcn.h>

#include "io/error.h"
#include "io/system.h"
#include "measure/host.h"

/// Null in a program that has not linked libtorch/adapter.cpp.
extern "C" [[gnu::weak]] perfgate::Adapter* perfgate_libtorch_adapter();

namespace perfgate {
namespace {

class HostDevice : public Device {
 public:
  [[nodiscard]] std::string id() const override { return "cpu"; }
  void describe(Environment& environment) const override { environment.device = "cpu"; }
  MemoryState memory() override { return {}; }
  void reset_peak() override {}
};

}  // namespace

bool Adapter::is_on_gpu() {
  if (const std::string name = name_of_device(); name != "auto" && name != "cpu") {
    throw Error("the device " + name + " was asked for, but this test runs without LibTorch");
  }
  return false;
}

std::unique_ptr<Device> Adapter::open_device() {
  is_on_gpu();
  return std::make_unique<HostDevice>();
}

Environment Adapter::describe(const Device& device) { return describe_host(device); }

Recording Adapter::record(const Action& step) {
  step();
  Recording nothing;
  nothing.trace.scrubbed = true;
  return nothing;
}

Subject Adapter::make_replay(const Trace& /*trace*/, const GlobalSettings& /*settings*/) {
  throw Error("a replay needs LibTorch");
}

void Adapter::write_trace(const std::filesystem::path& /*path*/, const Action& /*step*/) {
  throw Error("--trace-dir needs LibTorch, and this test runs without it");
}

std::string Adapter::exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

Adapter& adapter() {
  static Adapter* const kAdapter = [] {
    auto* make = &perfgate_libtorch_adapter;
    if (make == nullptr) {  // Python loads it later than this code.
      make = reinterpret_cast<decltype(make)>(dlsym(RTLD_DEFAULT, "perfgate_libtorch_adapter"));
    }
    return make != nullptr ? make() : new Adapter();
  }();
  return *kAdapter;
}

std::string name_of_device() {
  const std::string name = environment_variable("PERFGATE_DEVICE");
  return name.empty() ? "auto" : name;
}

}  // namespace perfgate
