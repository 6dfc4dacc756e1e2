#include "stacks/names.h"

#include <algorithm>
#include <array>
#include <boost/core/demangle.hpp>
#include <vector>

namespace perfgate {
namespace {

constexpr std::string_view kLambda = "::{lambda}";

bool skip(std::string_view& text, std::string_view start) {
  const bool found = text.starts_with(start);
  text.remove_prefix(found ? start.size() : 0);
  return found;
}

/// Takes what follows the word "operator", whose brackets open nothing.
std::string_view take_operator(std::string_view& text) {
  std::size_t size = 2;
  if (text.starts_with(' ')) {
    size = text.find_first_of("(<");
  } else if (!text.starts_with("()") && !text.starts_with("[]")) {
    size = text.find_first_not_of("<>=+-*/%&|^!~,");
  }
  const std::string_view symbol = text.substr(0, size);
  text.remove_prefix(symbol.size() + (text.substr(symbol.size()).starts_with(" <") ? 1 : 0));
  return symbol;
}

struct Names {
  std::string outer;
  std::string taken_in;  ///< The first lambda or function of the project's among its arguments.
};

Names read_names(std::string_view text) {
  std::vector<std::string> open{""};  // The name so far, at each depth of brackets.
  std::string taken_in;
  const auto end_argument = [&] {
    const std::string& name = open.back();
    const std::string function = name.substr(name.starts_with('&') ? 1 : 0);
    if (open.size() > 1 && taken_in.empty() && !function.empty() &&
        (function != name || name.find(kLambda) != std::string::npos) &&
        !is_library_function(function)) {
      taken_in = function;
    }
  };
  while (!text.empty()) {
    if (skip(text, "(anonymous namespace)::") || skip(text, " const") || skip(text, " volatile")) {
      continue;
    }
    if (text.starts_with("::{lambda") || text.starts_with("::$_") ||
        text.starts_with("::'lambda")) {
      open.back() += kLambda;
      text.remove_prefix(2);
    } else if (text.starts_with(" &") && open.size() == 1) {
      text.remove_prefix(text.starts_with(" &&") ? 3 : 2);
    } else if ((open.back().empty() || open.back().ends_with(':')) && skip(text, "operator")) {
      open.back().append("operator").append(take_operator(text));
    } else {
      const char letter = text.front();
      text.remove_prefix(1);
      if (std::string_view("<({[").find(letter) != std::string_view::npos) {
        open.emplace_back();
      } else if (std::string_view(">)}]").find(letter) != std::string_view::npos &&
                 open.size() > 1) {
        end_argument();
        open.pop_back();
      } else if (letter == ' ' || letter == ',') {
        end_argument();
        open.back().clear();
      } else {
        open.back() += letter;
      }
    }
  }
  return {open.front(), taken_in};
}

std::string up_to_first_lambda(const std::string& name) {
  const std::size_t lambda = name.find(kLambda);
  return lambda == std::string::npos ? name : name.substr(0, lambda + kLambda.size());
}

}  // namespace

std::string short_function_name(const std::string& symbol) {
  const std::string plain = symbol.substr(0, symbol.find_first_of(".@", 1));
  const auto [outer, taken_in] = read_names(boost::core::demangle(plain.c_str()));
  if (std::string_view name = outer; skip(name, "at::_ops::")) {
    return "aten::" + std::string(name.substr(0, name.find(':')));
  }
  if (taken_in.empty() ||
      (!is_library_function(outer) && outer.find(kLambda) != std::string::npos)) {
    return up_to_first_lambda(outer);
  }
  return is_library_function(outer) ? up_to_first_lambda(taken_in)
                                    : outer + "<" + up_to_first_lambda(taken_in) + ">";
}

bool is_library_function(std::string_view name) {
  constexpr std::array kStarts{
      "std::",       "__gnu_cxx::", "at::",       "aten::",       "c10::",
      "torch::",     "testing::",   "perfgate::", "operator new", "operator delete",
      "benchmark::", "__wrap_",     "pybind11::", "nanobind::"};
  // A test binary has its own of these, to start and to count the heap.
  constexpr std::array kNames{"_start", "main",     "malloc",         "calloc",       "realloc",
                              "free",   "memalign", "posix_memalign", "aligned_alloc"};
  return std::ranges::any_of(kStarts, [&](const char* start) { return name.starts_with(start); }) ||
         std::ranges::count(kNames, name) > 0;
}

}  // namespace perfgate
