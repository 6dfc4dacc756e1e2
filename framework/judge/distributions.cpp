#include "judge/distributions.h"

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <limits>

namespace perfgate {

double t_critical(double tail, double degrees_of_freedom) {
  // By default it works in long double, which is several times slower.
  using Student = boost::math::students_t_distribution<
      double, boost::math::policies::policy<boost::math::policies::promote_double<false>>>;
  return quantile(complement(Student(degrees_of_freedom), tail));
}

double normal_critical(double tail) {
  return t_critical(tail, std::numeric_limits<double>::infinity());
}

Bounds rate_bounds(std::int64_t hits, std::int64_t trials) {
  if (trials == 0) {
    return {};
  }
  const auto successes = static_cast<double>(hits);
  const auto total = static_cast<double>(trials);
  return {boost::math::binomial::find_lower_bound_on_p(total, successes, 0.025),
          boost::math::binomial::find_upper_bound_on_p(total, successes, 0.025)};
}

}  // namespace perfgate
