// What a linear map may apply to its results before it stores them.
#pragma once

#include <initializer_list>

#include "dense/tiles.h"
#include "platform/simd.h"

namespace esib::cpu {

// x Phi(x) = max(x, 0) - |x| Phi(-|x|), within 3e-7. The polynomials are minimax fits, of log2 Phi(-|x|) and of 2^r.
template <class V>
ESIB_HD V gelu(V x) {
  using Floats = typename V::Floats;
  const Floats size = (Floats)((typename V::Words)x.v & 0x7fffffffu), s = size > 5.7f ? V::splat(5.7f).v : size;
  Floats log = s * 2.76633025e-5f - 7.20488056e-4f;
  for (const float c : {7.91631446e-3f, -5.3151063e-2f, -0.458969863f, -1.15113669f, -0.999999352f}) log = log * s + c;
  const Floats shifted = log + kRounder, r = log - (shifted - kRounder);
  Floats power = r * 1.3276492e-3f + 9.67554913e-3f;
  for (const float c : {5.55071329e-2f, 0.240221196f, 0.693146967f, 1.00000007f}) power = power * r + c;
  const Floats tail = (Floats)((typename V::Words)power + ((typename V::Words)shifted << 23));
  return {(x.v < 0 ? Floats{} : x.v) - s * tail};
}

template <class V>
ESIB_HD V activated(V x, Activation activation) {
  if (activation == Activation::kNone) return x;
  return activation == Activation::kGelu ? gelu(x) : x * sigmoid(x * V{1.5957691216f + 0.0713548163f * x.v * x.v});
}

}  // namespace esib::cpu
