#include "program.h"

#include <future>

#include "stages.h"

namespace causes {

std::uint64_t run_in_program(const std::string& text) { return run_stages<kProgram>(text); }

std::uint64_t run_on_helper(const std::string& text) {
  return std::async(std::launch::async, [&] { return run_stages<kHelper>(text); }).get();
}

}  // namespace causes
