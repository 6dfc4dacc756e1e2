// A project's own shared library. It is built twice, with more and with less work.

#include "library.h"

#include <dlfcn.h>

namespace {

[[gnu::noinline]] double divide_often(int times) {
  double value = 1;
  for (int division = 0; division < 20000 * WORK * times; ++division) {
    value = 3 / (1 + value);
  }
  return value;
}

}  // namespace

double e2e_divide(int times) { return divide_often(times); }

int e2e_work() { return WORK; }

bool e2e_open(const char* library) { return dlopen(library, RTLD_NOW) != nullptr; }
