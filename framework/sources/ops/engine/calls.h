#pragma once

// From an operator's name in a config, and its arguments, to something that can be called.

#include <map>
#include <string>
#include <vector>

#include "io/error.h"
#include "libtorch/binder.h"

namespace perfgate::ops {

/// What the program has registered.
struct Registry {
  std::map<std::string, OperatorBuilder> operators;
  std::map<std::string, Iterator> iterators;
  std::map<std::string, DataGenerator> generators;
};
Registry& registry();

/// These two say which part of a case is at fault. Any other Error is about its input.
struct NameError : Error {
  using Error::Error;
};
struct BuildError : Error {
  using Error::Error;
};

struct BoundCall {
  Stack arguments;
  /// Replaces the arguments on a stack with the results. Empty in a rehearsal.
  std::function<void(Stack&)> run;
  std::vector<bool> writes;    ///< For each argument. It may be shorter than they are.
  bool returns_first = false;  ///< The result is the first argument, or a view of it.
  std::vector<at::Tensor> parameters;
};

/// A rehearsal checks the arguments and constructs nothing. Throws NameError, BuildError,
/// Unavailable, or an Error about the input.
BoundCall bind_call(const std::string& name, const Arguments& build, const Arguments& input,
                    c10::Device device, bool rehearsal);

/// Throws NameError if there is no such operator.
void check_name(const std::string& name);

/// For an operator of an optional library that is not loaded, a reason to skip it.
std::string why_absent(const std::string& name);

}  // namespace perfgate::ops
