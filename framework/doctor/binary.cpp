// A test binary: whether it starts, and how it was built.

#include <strings.h>

#include "doctor/checks.h"
#include "gate/worker.h"
#include "io/text.h"

namespace perfgate::doctor {

Finding judge_build(const std::string& binary, const std::string& build_type,
                    const std::string& runs_on) {
  // CMake ignores the case of a build type.
  const auto is = [&](const char* name) { return strcasecmp(build_type.c_str(), name) == 0; };
  const std::string seen =
      fmt::format("{}; it runs on {}",
                  build_type.empty() ? "no build type" : "build type " + build_type, runs_on);
  if (is("Release") || is("RelWithDebInfo") || is("MinSizeRel")) {
    return {Status::kOk, binary, seen};
  }
  if (is("Debug") || build_type.empty()) {
    return {Status::kWarning, binary, seen,
            "CMake does not optimise such a build, so its times are not those of what you ship",
            "configure with -DCMAKE_BUILD_TYPE=Release"};
  }
  return {Status::kUnknown, binary, seen, "that build type is none of CMake's own",
          "check that its flags optimise, with no sanitizer or coverage"};
}

Finding check_binary(const std::filesystem::path& binary, const Settings& settings) {
  try {
    const Environment environment = Worker({binary, "*"}, settings).greet().environment;
    return judge_build(
        binary, environment.build_type,
        environment.device + (environment.torch.empty() ? " without LibTorch"
                                                        : " with LibTorch " + environment.torch));
  } catch (const std::exception& error) {
    return {Status::kError, binary, "it cannot be gated", join(split(error.what(), '\n'), " "),
            "give a binary from perfgate_add_tests, built with a LibTorch that has the device"};
  }
}

}  // namespace perfgate::doctor
