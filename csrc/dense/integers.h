// Registers of 16-bit integers, whose products an instruction adds in pairs: twice the terms of a float32 one.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "platform/simd.h"

namespace esib::cpu {

// `Fused` uses the one instruction of AVX-512 VNNI that multiplies and adds. The sums are the same.
template <class V, bool Fused>
struct Int16 {
  using Sums = typename Register<int32_t, V::kWidth>::Type;
  using Pairs = typename Register<int16_t, 2 * V::kWidth>::Type;

  // sums[i] + a[2i] b[2i] + a[2i + 1] b[2i + 1]
  static ESIB_HD Sums add_products(Sums sums, Pairs a, Pairs b) {
#ifdef __AVX512BW__
    if constexpr (Fused) {
      asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
      return sums;
    }
    return sums + (Sums)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    Sums products;  // Left to itself, the compiler multiplies too far ahead for the registers that a tile leaves.
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(a), "x"(b));
    return sums;
#else
    const Sums x = (Sums)a, y = (Sums)b;
    return sums + (x << 16 >> 16) * (y << 16 >> 16) + (x >> 16) * (y >> 16);
#endif
  }
};

}  // namespace esib::cpu
