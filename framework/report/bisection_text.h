#pragma once

#include <string>

#include "model/bisection.h"

namespace perfgate {

std::string describe_bisection(const Bisection& found);

}  // namespace perfgate
