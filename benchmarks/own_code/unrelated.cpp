#include "edits.h"

namespace {

[[gnu::used]] void before_all() { own_code::unrelated_code<0>(); }

}  // namespace
