// Perf cases with tensors, beside those of plain_cases.cpp.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/record_function.h>
#include <perfgate/core.h>

#include <clocale>
#include <fstream>
#include <locale>
#include <vector>

#include "fixture.h"

#ifdef NDEBUG
#error "These cases stand for a user's debug build"
#endif

namespace perfgate::e2e {
namespace {

/// As a program does that shows numbers in its user's way.
[[maybe_unused]] const bool kLocalised = [] {
  if (changed("localised")) {
    std::locale::global(std::locale(""));
    std::ofstream("decimal-point") << std::localeconv()->decimal_point;
  }
  return true;
}();

at::Tensor quarter_mebibyte() { return at::ones({256, 256}, device()); }

TEST(Step, Memory) {
  const at::Tensor input = quarter_mebibyte();
  const bool extra = changed("extra");
  const auto step = [&] {
    const at::Tensor copy = extra ? input.clone() : input;
    return copy.neg();
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

TEST(Step, Leak) {
  const at::Tensor input = at::ones({256}, device());
  const bool leaks = changed("leak");
  std::vector<at::Tensor> kept(1);
  EXPECT_NO_REGRESSION([&] { (leaks ? kept.emplace_back() : kept.back()) = input.neg(); },
                       untimed());
}

TEST(Scoped, Step) {
  const int units = changed("slower") ? 10 : 1;
  const auto step = [&] {
    RECORD_USER_SCOPE("row of Alice");
    return compute(units);
  };
  EXPECT_NO_REGRESSION(step, {.threshold_percent = 200, .budget_seconds = 0.001});
}

TEST(Control, Optional) {
  const at::Tensor input = quarter_mebibyte();
  Options options = untimed();
  options.replay = !changed("unreplayed");
  EXPECT_NO_REGRESSION([&] { return input.neg(); }, options);
}

TEST(Advisory, Step) {
  const at::Tensor input = quarter_mebibyte();
  const int units = changed("slower") ? 10 : 1;
  const bool extra = changed("extra");
  const auto step = [&] {
    compute(units);
    return (extra ? input.clone() : input).neg();
  };
  EXPECT_NO_REGRESSION(step, {.budget_seconds = 0.001, .advisory = "it shares a disk"});
}

TEST(Fault, CannotAllocate) {
  EXPECT_NO_REGRESSION([] { return at::empty({std::int64_t{1} << 58}, device()); });
}

TEST(Idle, Step) {
  const at::Tensor input = at::ones({1024, 1024}, device());
  const bool idle = changed("idle");
  EXPECT_NO_REGRESSION([&] { idle ? void() : void(input.neg()); }, untimed());
}

class KindFixture : public testing::Test {
 protected:
  at::Tensor input = quarter_mebibyte();
};

TEST_F(KindFixture, Step) {
  EXPECT_NO_REGRESSION([&] { return input.neg(); }, untimed());
}

class KindValue : public testing::TestWithParam<int> {};

TEST_P(KindValue, Step) {
  Options options = untimed();
  options.params = {{"size", GetParam()}};
  EXPECT_NO_REGRESSION([] { return at::ones({GetParam()}, device()); }, options);
}
INSTANTIATE_TEST_SUITE_P(Sizes, KindValue, testing::Values(100));

template <class Element>
class KindTyped : public testing::Test {};
TYPED_TEST_SUITE(KindTyped, testing::Types<double>);

TYPED_TEST(KindTyped, Step) {
  const auto options = at::device(device()).dtype<TypeParam>();
  EXPECT_NO_REGRESSION([&] { return at::ones({100}, options); }, untimed());
}

}  // namespace
}  // namespace perfgate::e2e
