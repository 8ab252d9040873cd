// The product of factors that are rounded to bfloat16 as they are copied into the cache. Its sums are float32.
#pragma once

#ifdef __AVX512BW__
#include <immintrin.h>
#endif

#include "cpu.h"
#include "dense/blocked.h"

namespace esib::cpu {

// A word is two terms, the first in its low half.
template <class V>
struct Pairs {
  static constexpr int kTerms = 2;
  using Sums = V;
  using Bits = typename V::Words;
  using Floats = typename V::Floats;

  static ESIB_HD V word(const V (&terms)[kTerms]) {
    return {(Floats)(terms[0].bfloat16() | terms[1].bfloat16() << 16)};
  }

  static ESIB_HD V add_products(V sums, V a, V b) {
    const Bits x = (Bits)a.v, y = (Bits)b.v;
    return {sums.v + (Floats)(x & 0xffff0000u) * (Floats)(y & 0xffff0000u) + (Floats)(x << 16) * (Floats)(y << 16)};
  }
};

#ifdef __AVX512BW__
// The same with the instructions of AVX-512 BF16, which also take subnormal numbers for 0.
template <class V>
struct FusedPairs {
  static constexpr int kTerms = 2;
  using Sums = V;

  static ESIB_HD V word(const V (&terms)[kTerms]) {
    __m512i halves;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(terms[0].v), "v"(terms[1].v));
    constexpr typename V::Words kLanes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return {(typename V::Floats)_mm512_permutexvar_epi16((__m512i)(kLanes | (kLanes + 16) << 16), halves)};
  }

  static ESIB_HD V add_products(V sums, V a, V b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.v) : "v"(a.v), "v"(b.v));
    return sums;
  }
};
#endif

template <class V>
void launch(const RoundedProduct& op) {
#ifdef __AVX512BW__
  if (has_bfloat16()) return Blocked<V, FusedPairs<V>>{op}.run();
#endif
  Blocked<V, Pairs<V>>{op}.run();
}

}  // namespace esib::cpu
