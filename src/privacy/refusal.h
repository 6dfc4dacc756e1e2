#pragma once

#include <c10/util/Exception.h>

namespace dpnn::privacy {

inline constexpr const char* kEngine = "dpnn::PrivacyEngine: ";

/// An error that no other way of running the losses would avoid.
struct Refusal : c10::Error {
  template <class... Parts>
  explicit Refusal(const char* first, const Parts&... rest)
      : c10::Error(c10::str(kEngine, first, rest...)) {}
};

}  // namespace dpnn::privacy
