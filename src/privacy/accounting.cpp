#include <c10/util/Exception.h>
#include <dpnn/accounting.h>

#include <cmath>

#include "privacy/composition.h"

namespace dpnn {

double epsilon(double sample_rate, double noise_multiplier, std::int64_t steps, double delta) {
  const privacy::Phase phase{sample_rate, noise_multiplier, steps};
  return privacy::composed_epsilon({&phase, 1}, delta);
}

double noise_multiplier_for(double epsilon, double delta, double sample_rate, std::int64_t steps) {
  constexpr const char* kCaller = "dpnn::noise_multiplier_for: ";
  TORCH_CHECK(epsilon > 0 && std::isfinite(epsilon), kCaller, "epsilon is ", epsilon,
              "; expected a finite number above 0");
  TORCH_CHECK(sample_rate > 0 && steps > 0, kCaller, "sample_rate is ", sample_rate, " and steps ",
              steps, "; expected both above 0");
  const auto suffices = [&](double noise) {
    return dpnn::epsilon(sample_rate, noise, steps, delta) <= epsilon;
  };
  double high = 1;
  while (!suffices(high)) {
    high *= 2;
    TORCH_CHECK(high < 1e8, kCaller, "no noise multiplier up to 1e8 gives an epsilon of ", epsilon);
  }
  double low = high / 2;
  while (high <= 1 && suffices(low)) {
    high = low;
    low /= 2;
  }
  while (high > 1.001 * low) {
    const double middle = std::sqrt(low * high);
    (suffices(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace dpnn
