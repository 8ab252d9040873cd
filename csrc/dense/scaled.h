// The product of factors that are rounded to 16-bit integers as they are copied into the cache.
#pragma once

#include "cpu.h"
#include "dense/blocked.h"
#include "dense/integers.h"

namespace esib::cpu {

// A word is two terms, the first in its low half. Each row's and each column's terms in a block are scaled to a length
// of kLength. So every one fits 16 bits, and by Cauchy and Schwarz every sum fits 32.
template <class V, bool Fused>
struct ScaledPairs {
  static constexpr int kTerms = 2;
  static constexpr bool kScaled = true;
  static constexpr float kLength = 32'000;
  using Integers = Int16<V, Fused>;
  using Sums = typename Integers::Sums;
  using Floats = typename V::Floats;
  using Bits = typename V::Words;

  static ESIB_HD V size(V x) { return x * x; }
  static ESIB_HD V joined(V a, V b) { return a + b; }
  static ESIB_HD float total(V sizes) { return sizes.sum(); }

  // What a unit is worth, from the sum of the terms' squares. The floor covers those whose squares underflow.
  static ESIB_HD float step(float squares) { return __builtin_sqrtf(squares + 0x1p-110f) / kLength; }

  static ESIB_HD V word(const V (&terms)[kTerms]) {
    return {(Floats)(((Bits)(terms[0].v + kRounder) & 0xffffu) | (Bits)(terms[1].v + kRounder) << 16)};
  }

  static ESIB_HD Sums add_products(Sums sums, V a, V b) {
    return Integers::add_products(sums, (typename Integers::Pairs)a.v, (typename Integers::Pairs)b.v);
  }
};

template <class V>
void launch(const ScaledProduct& op) {
#ifdef __AVX512BW__
  if (has_vnni()) return Blocked<V, ScaledPairs<V, true>>{op}.run();
#endif
  Blocked<V, ScaledPairs<V, false>>{op}.run();
}

}  // namespace esib::cpu
