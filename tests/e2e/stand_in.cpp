// Answers the orchestrator as a test binary would, in a millisecond and without LibTorch. Its tests
// are Suite.Case0 and so on, and a filter is either "*" or one name. STAND_IN_* variables change
// it.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <ranges>

#include "gate/protocol.h"
#include "io/system.h"
#include "io/text.h"
#include "support/samples.h"

namespace perfgate {
namespace {

std::string setting(const std::string& name, const std::string& otherwise) {
  const std::string value = environment_variable(("STAND_IN_" + name).c_str());
  return value.empty() ? otherwise : value;
}

class StandIn {
 public:
  explicit StandIn(const std::string& filter) {
    Environment& environment = hello_.environment = sample_.environment;
    environment.device = setting("DEVICE", environment.device);
    environment.torch = setting("TORCH", environment.torch);
    environment.kernels = setting("KERNELS", environment.kernels);
    environment.build_type = setting("BUILD_TYPE", environment.build_type);
    hello_.device_id = environment.device;
    hello_.selected = filter == "*" ? all_tests() : std::vector{filter};
    sample_.memory.peak_bytes =
        std::stoll(setting("PEAK", fmt::to_string(sample_.memory.peak_bytes)));
    sample_.trace.scrubbed = true;
    sample_.trace.steps.resize(std::stoul(setting("STEPS", "10")),
                               Step(sample_.trace.steps.front()));
  }

  [[nodiscard]] const Hello& hello() const { return hello_; }

  Message operator()(const ListTests& /*request*/) {
    hello_.tests = all_tests();
    return hello_;
  }

  Message operator()(const Proceed& /*request*/) {
    if (std::exchange(at_case_, true)) {
      return Finished{};
    }
    CaseInfo info;
    info.id = {hello_.selected.front(), setting("LABEL", ""), {{"batch", setting("BATCH", "8")}}};
    info.budget_seconds = 0.001;  // Three processes record it.
    return info;
  }

  Message operator()(const CallPlan& /*request*/) {
    Counts counts{sample_.memory, sample_.trace, sample_.settings, {}};
    if (const std::string excess = setting("STARTUP", ""); !excess.empty()) {
      counts.call_times = {.startup = {{1, std::stod(excess)}},
                           .steady_calls = 16,
                           .median_ns = sample_.time.step_ns() * std::stod(setting("TIME", "1"))};
    }
    return counts;
  }
  Message operator()(const Rehearse& /*request*/) { return Rehearse{}; }
  Message operator()(const Prepare& request) {
    if (const std::string log = setting("WARM_UPS", ""); !log.empty()) {
      std::ofstream(log, std::ios::app) << (request.is_warm ? "none\n" : "usual\n");
    }
    return Prepare{sample_.iterations};
  }
  Message operator()(const SamplePlan& /*plan*/) {
    Rounds rounds = steady_rounds(std::stod(setting("TIME", "1")));
    if (!setting("CACHE", "").empty()) {  // The step is bound by memory, whose speed moves.
      rounds.erase(series::kReplay);
      for (const char* const name : {series::kCase, series::kMemory}) {
        std::ranges::for_each(rounds[name] | std::views::take(8), [](double& ns) { ns *= 1.2; });
      }
    }
    return Timings{rounds, {}};
  }
  Message operator()(const CacheCurve& /*request*/) {
    return CacheCurve{{1000, 2000 * std::stod(setting("CACHE", "1"))}};
  }
  Message operator()(const TakeProfile& /*request*/) { return sample_.profile; }
  Message operator()(const SampleStacks& /*request*/) { return Stacks{}; }
  Message operator()(const auto& /*other*/) { return Failure{"the stand-in cannot do that"}; }

 private:
  static std::vector<std::string> all_tests() {
    std::vector<std::string> names(std::stoul(setting("TESTS", "1")));
    const std::string suite = setting("SUITE", "Suite");
    for (std::size_t index = 0; index < names.size(); ++index) {
      names[index] = suite + ".Case" + std::to_string(index);
    }
    return names;
  }

  Baseline sample_ = sample_baseline();
  Hello hello_;
  bool at_case_ = false;
};

void serve(const std::string& filter_flag) {
  StandIn stand_in(filter_flag.substr(filter_flag.find('=') + 1));
  Channel channel = Channel::inherit(kWorkerVariable).value();
  channel.send(stand_in.hello());
  while (channel.read_more()) {
    if (const auto request = channel.take()) {
      const Message answer = std::visit(stand_in, read_message(*request));
      send_message(channel, answer);
      if (std::holds_alternative<Finished>(answer)) {
        return;
      }
    }
  }
}

}  // namespace
}  // namespace perfgate

int main(int argc, char** argv) {
  if (argc < 2) {
    return EXIT_FAILURE;
  }
  perfgate::serve(argv[1]);
}
