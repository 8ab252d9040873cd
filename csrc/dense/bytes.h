// The product of factors that are rounded to 8-bit integers as they are copied into the cache. It is for training,
// where both factors change at every step and an error of a few percent is small beside the batches' own noise.
#pragma once

#include "cpu.h"
#include "dense/blocked.h"
#include "platform/simd.h"

namespace esib::cpu {

// A word is four terms, the first in its low byte. The largest of a row's or a column's terms in a block becomes 127.
// `Fused` uses the one instruction of AVX-512 VNNI that multiplies and adds. The sums are the same.
template <class V, bool Fused>
struct ScaledBytes {
  static constexpr int kTerms = 4;
  static constexpr bool kScaled = true;
  static constexpr uint32_t kLeftBias = 0x80808080u;  // The instruction takes one factor as unsigned.
  using Sums = typename Register<int32_t, V::kWidth>::Type;
  using Floats = typename V::Floats;
  using Bits = typename V::Words;

  // Sizes are compared by their bits, by which NaN is the greatest, so that a fault reaches the result.
  static ESIB_HD V size(V x) { return {(Floats)((Bits)x.v & 0x7fffffffu)}; }
  static ESIB_HD V joined(V a, V b) { return {(Bits)a.v > (Bits)b.v ? a.v : b.v}; }
  static ESIB_HD float total(V sizes) { return sizes.greatest() + sizes.sum() * 0; }
  static ESIB_HD float step(float greatest) { return (greatest + 0x1p-60f) / 127; }

  static ESIB_HD V word(const V (&terms)[kTerms]) {
    Bits bytes{};
    ESIB_UNROLL for (int i = 0; i < kTerms; ++i) bytes |= ((Bits)(terms[i].v + kRounder) & 255u) << 8 * i;
    return {(Floats)bytes};
  }

  static ESIB_HD Sums add_products(Sums sums, V a, V b) {
    if constexpr (Fused) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a.v), "v"(b.v));
    } else {
      ESIB_UNROLL for (int i = 0; i < kTerms; ++i) {
        sums += (Sums)((Bits)a.v >> 8 * i & 255u) * ((Sums)((Bits)b.v << 8 * (3 - i)) >> 24);
      }
    }
    return sums;
  }
};

template <class V>
void launch(const ByteProduct& op) {
  if constexpr (V::kWidth == 16) {
    if (has_vnni()) return Blocked<V, ScaledBytes<V, true>>{op}.run();
  }
  Blocked<V, ScaledBytes<V, false>>{op}.run();
}

}  // namespace esib::cpu
