#pragma once

#include "privacy/runner.h"

namespace dpnn::privacy {

/// Refuses losses that are meant to mix samples, by trying the first `count` both apart and as an
/// ordinary batch. Privacy does not rest on this: apart, such a model is private, but it learns
/// something else than its author meant. It leaves LibTorch's generators as they were.
void require_no_mixing(Runner& runner, const Job& trial, std::int64_t count);

}  // namespace dpnn::privacy
