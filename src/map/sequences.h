#pragma once

// Recurrent operators under the map, and the packed sequences that they take.
//
// Packed data has as many rows as its sample has steps, which no mapped tensor can express. So the
// losses get a stand-in of the padded length, which only these operators can open. Padded again,
// a sequence has that length too, where alone it would have its own.

#include <vector>

#include "layers/recurrent/stack.h"
#include "map/intercept.h"
#include "map/sample_axis.h"

namespace dpnn::map {

class Sequences {
 public:
  static bool has_rule(const Call& call);
  /// As a Rule does.
  bool answer(const Call& call, const SampleAxis& axis);
  [[nodiscard]] bool has_packed() const { return !packs_.empty(); }
  /// Throws if LibTorch would read a stand-in's values.
  void require_none_opened(const Call& call) const;

 private:
  /// All samples' sequences in one packing.
  struct Pack {
    Tensor stand_in;
    /// Stands for batch_sizes. A lone sequence's are all 1.
    Tensor ones;
    Tensor data;
    recurrent::Packing packing;
    Tensor lengths;
    /// Whose each row of `data` is, and of which step.
    Tensor samples;
    Tensor steps;
  };

  [[nodiscard]] const Pack* find(const Tensor& stand_in) const;
  Tensor keep(Pack pack, const SampleAxis& axis);
  bool pack(const Call& call, const SampleAxis& axis);
  [[nodiscard]] bool pad(const Call& call, const SampleAxis& axis) const;
  bool recur(const Call& call, const SampleAxis& axis);

  std::vector<Pack> packs_;
};

}  // namespace dpnn::map
