#pragma once

#include <gtest/gtest.h>
#include <perfgate/core.h>

#include <memory>

#include "gate/protocol.h"
#include "measure/device.h"
#include "sources/gtest/plain_process.h"

namespace perfgate {

std::vector<std::string> list_tests(const testing::UnitTest& program, bool only_selected);

/// Turns a test binary into a worker: introduces it, serves its cases and reports how it ended.
class WorkerListener : public testing::EmptyTestEventListener {
 public:
  explicit WorkerListener(Channel channel) : channel_(std::move(channel)) {}

  void serve(const CaseInfo& info, const detail::StepLoop& loop, const Options& options);

  void OnTestProgramStart(const testing::UnitTest& program) override;
  void OnTestPartResult(const testing::TestPartResult& part) override;
  void OnTestProgramEnd(const testing::UnitTest& program) override;

 private:
  Channel channel_;
  std::unique_ptr<Device> device_;
  std::optional<PlainStart> plain_;
  Finished outcome_;
};

}  // namespace perfgate
