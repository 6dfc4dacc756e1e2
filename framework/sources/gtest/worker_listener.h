#pragma once

#include <gtest/gtest.h>

#include <memory>

#include "worker/session.h"

namespace perfgate {

std::vector<std::string> list_tests(const testing::UnitTest& program, bool only_selected);

/// Tells a worker's session what GoogleTest does.
class WorkerListener : public testing::EmptyTestEventListener, Source {
 public:
  explicit WorkerListener(std::unique_ptr<Session> session) : session_(std::move(session)) {}

  Session& session() { return *session_; }

  void OnTestProgramStart(const testing::UnitTest& /*program*/) override { session_->greet(*this); }
  void OnTestPartResult(const testing::TestPartResult& part) override;
  void OnTestProgramEnd(const testing::UnitTest& /*program*/) override { session_->finish(); }

 private:
  [[nodiscard]] std::vector<std::string> tests(bool only_selected) const override {
    return list_tests(*testing::UnitTest::GetInstance(), only_selected);
  }

  std::unique_ptr<Session> session_;
};

}  // namespace perfgate
