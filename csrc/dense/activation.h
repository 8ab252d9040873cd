// GELU and its gradient: by themselves, and for a linear map to apply to its results.
#pragma once

#include <initializer_list>

#include "dense/tiles.h"
#include "platform/launch_cpu.h"
#include "platform/simd.h"

namespace esib::cpu {

// |x|, but at most the size from which on Phi(-|x|) is lost beside 1.
template <class V>
ESIB_HD V bounded_size(V x) {
  const auto size = (typename V::Floats)((typename V::Words)x.v & 0x7fffffffu);
  return {size > 5.7f ? V::splat(5.7f).v : size};
}

// Phi(-size), within 3e-7. The polynomials are minimax fits, of its logarithm and of 2^r.
template <class V>
ESIB_HD V normal_tail(V size) {
  using Floats = typename V::Floats;
  const Floats s = size.v;
  Floats log = s * 2.76633025e-5f - 7.20488056e-4f;
  for (const float c : {7.91631446e-3f, -5.3151063e-2f, -0.458969863f, -1.15113669f, -0.999999352f}) log = log * s + c;
  const Floats shifted = log + kRounder, r = log - (shifted - kRounder);
  Floats power = r * 1.3276492e-3f + 9.67554913e-3f;
  for (const float c : {5.55071329e-2f, 0.240221196f, 0.693146967f, 1.00000007f}) power = power * r + c;
  return {(Floats)((typename V::Words)power + ((typename V::Words)shifted << 23))};
}

// The approximation of Phi(x) is sigmoid(kLinear x + kCubic x^3), which is the usual formula with tanh.
constexpr float kLinear = 1.5957691216f, kCubic = 0.0713548163f;

template <class V>
ESIB_HD V approximate_tail(V size) {
  return sigmoid(size * V{-kLinear - kCubic * size.v * size.v});
}

// gelu(x) = max(x, 0) + gelu(-|x|)
template <class V>
ESIB_HD V activated(V x, Activation activation) {
  if (activation == Activation::kNone) return x;
  const V size = bounded_size(x);
  return max(V{}, x) - size * (activation == Activation::kGelu ? normal_tail(size) : approximate_tail(size));
}

// Its slopes at x and at -x sum to 1.
template <class V>
ESIB_HD V slope(V x, Activation activation) {
  const V size = bounded_size(x), square = size * size;
  const V tail = activation == Activation::kGelu ? normal_tail(size) : approximate_tail(size);
  const V density = activation == Activation::kGelu ? V::splat(0.3989422804f) * exp(V::splat(-0.5f) * square)
                                                    : V{tail.v * (1 - tail.v) * (kLinear + 3 * kCubic * square.v)};
  const V below = tail - size * density;
  return {x.v < 0 ? below.v : 1 - below.v};
}

template <class V>
void launch(const Gelu& op) {
  constexpr int64_t kPart = 4096;
  parallel_for(ceil_div(op.x.size, kPart), kPart, [&](int64_t part) {
    const int64_t first = part * kPart;
    across<V>(lesser(kPart, op.x.size - first), [&](int64_t c, int n) __attribute__((always_inline)) {
      const V x = V::load(op.x.data + first + c, n);
      (op.grad.data ? V::load(op.grad.data + first + c, n) * slope(x, op.activation) : activated(x, op.activation))
          .store(op.out.data + first + c, n);
    });
  });
}

}  // namespace esib::cpu
