// W floats in a register, on the compiler's vector extensions, so that one source serves every processor.
#pragma once

#include <utility>

#include "platform/random.h"
#include "platform/view.h"

namespace esib {

template <class T, int W>
struct Register {
  typedef T Type __attribute__((vector_size(W * sizeof(T))));
};

template <int W>
struct Simd {
  static constexpr int kWidth = W;
  using Floats = typename Register<float, W>::Type;
  using Words = typename Register<uint32_t, W>::Type;
  using Shorts = typename Register<uint16_t, W>::Type;

  Floats v;

  static ESIB_HD Simd splat(float x) { return {x - Floats{}}; }

  // Lanes from n on are 0.
  static ESIB_HD Simd load(const float* p, int n) { return {read<Floats>(p, n)}; }

  static ESIB_HD Simd load(const BFloat16* p, int n) {
    return {(Floats)(__builtin_convertvector(read<Shorts>(p, n), Words) << 16)};
  }

  static ESIB_HD Simd load(const Float16* p, int n) {
    const Words half = __builtin_convertvector(read<Shorts>(p, n), Words);
    const Words shifted = (half & 0x7fffu) << 13;
    const Words finite = (Words)((Floats)shifted * 0x1p112f);  // Moves the exponent's bias; right for subnormals too.
    return {(Floats)(((half & 0x7c00u) == 0x7c00u ? shifted | 0x7f800000u : finite) | (half & 0x8000u) << 16)};
  }

  ESIB_HD void store(float* p, int n) const { write(p, v, n); }

  // The bits of each lane, in the low half of a word. Both narrow types round to the nearest, ties to even.
  ESIB_HD Words bfloat16() const {
    const Words bits = (Words)v;
    return v != v ? Words{} + 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
  }

  ESIB_HD void store(BFloat16* p, int n) const { write(p, __builtin_convertvector(bfloat16(), Shorts), n); }

  ESIB_HD void store(Float16* p, int n) const {
    const Words size = (Words)v & 0x7fffffffu;
    const Words normal = (size - 0x38000000u + 0xfffu + (size >> 13 & 1u)) >> 13;
    const Words subnormal = (Words)((Floats)size + 0.5f) - 0x3f000000u;
    const Words overflow = v != v ? Words{} + 0x7e00u : Words{} + 0x7c00u;
    const Words half = size >= 0x47800000u ? overflow : size < 0x38800000u ? subnormal : normal;
    write(p, __builtin_convertvector(half | ((Words)v >> 16 & 0x8000u), Shorts), n);
  }

  ESIB_HD void add_to(float* p, int n) const { (load(p, n) + *this).store(p, n); }

  static ESIB_HD Simd mask(const RowMask& row, int64_t column) {
    Words columns;
    for (int i = 0; i < W; ++i) columns[i] = i;
    return {row.draw(columns + static_cast<uint32_t>(column)) >= row.threshold ? splat(row.scale).v : Floats{}};
  }

  ESIB_HD Simd first(int n) const {
    if (__builtin_expect(n == W, 1)) return *this;
    Words lanes;
    for (int i = 0; i < W; ++i) lanes[i] = i;
    return {lanes < static_cast<uint32_t>(n) ? v : Floats{}};
  }

  ESIB_HD float sum() const {
    if constexpr (W == 2) {
      return v[0] + v[1];
    } else {
      Simd<W / 2> halves[2];
      __builtin_memcpy(halves, &v, sizeof v);
      return (halves[0] + halves[1]).sum();
    }
  }

  ESIB_HD float greatest() const {
    if constexpr (W == 2) {
      return v[0] > v[1] ? v[0] : v[1];
    } else {
      Simd<W / 2> halves[2];
      __builtin_memcpy(halves, &v, sizeof v);
      return max(halves[0], halves[1]).greatest();
    }
  }

  // Interleaving row i with row i + W/2, log2 W times over, transposes a square.
  static ESIB_HD void transpose(Simd (&rows)[W]) {
#pragma GCC unroll 4
    for (int round = 1; round < W; round *= 2) {
      Simd mixed[W];
#pragma GCC unroll 8
      for (int i = 0; i < W / 2; ++i) {
        mixed[2 * i] = interleave<0>(rows[i], rows[i + W / 2], std::make_integer_sequence<int, W>{});
        mixed[2 * i + 1] = interleave<W / 2>(rows[i], rows[i + W / 2], std::make_integer_sequence<int, W>{});
      }
#pragma GCC unroll 16
      for (int i = 0; i < W; ++i) rows[i] = mixed[i];
    }
  }

  friend ESIB_HD Simd operator+(Simd a, Simd b) { return {a.v + b.v}; }
  friend ESIB_HD Simd operator-(Simd a, Simd b) { return {a.v - b.v}; }
  friend ESIB_HD Simd operator*(Simd a, Simd b) { return {a.v * b.v}; }

  // x P(x^2) / Q(x^2), fitted for the least relative error up to 9. With rounding that is 4e-7. At the limit it gives
  // exactly 1, with or without fused multiply-adds. NaN passes through.
  friend ESIB_HD Simd tanh(Simd x) {
    Floats high = splat(8.94f).v, low = -high;
#ifdef __AVX2__
    asm("" : "+v"(high), "+v"(low));  // GCC makes a minimum or maximum one instruction only if it sees no constant.
#endif
    const Floats capped = high < x.v ? high : x.v, y = low > capped ? low : capped, s = y * y;
    const Floats p = (((s * 1.33842892e-8f + 2.06358214e-5f) * s + 3.49745763e-3f) * s + 1.33826872e-1f) * s + 1.0f;
    const Floats q = (((s * 7.79024854e-7f + 3.28851726e-4f) * s + 2.58843608e-2f) * s + 4.67160085e-1f) * s + 1.0f;
    return {y * p / q};
  }

  friend ESIB_HD Simd sigmoid(Simd x) { return {1.0f / exp_plus(-x.v, 1)}; }

  // For x <= 0. It is 0 below -40, and so never subnormal.
  friend ESIB_HD Simd exp(Simd x) { return {x.v < -40.0f ? Floats{} : exp_plus(x.v, 0)}; }

  friend ESIB_HD Simd max(Simd a, Simd b) {
#ifdef __AVX2__
    if constexpr (W >= 4) {  // The same as below, for which GCC takes a comparison and a blend.
      asm("vmaxps %2, %1, %0" : "=v"(a.v) : "v"(a.v), "v"(b.v));
      return a;
    }
#endif
    return {a.v > b.v ? a.v : b.v};
  }

 private:
  template <int First, int... I>
  static ESIB_HD Simd interleave(Simd a, Simd b, std::integer_sequence<int, I...>) {
#ifdef __clang__
    return {__builtin_shufflevector(a.v, b.v, (First + I / 2 + I % 2 * W)...)};
#else
    return {__builtin_shuffle(a.v, b.v, Words{(First + I / 2 + I % 2 * W)...})};
#endif
  }

  // e^x + c = 2^k (e^r - 1) + (2^k + c), with x = k ln 2 + r and a Taylor series in r. NaN passes through.
  static ESIB_HD Floats exp_plus(Floats x, float c) {
    x = x > 40.0f ? splat(40.0f).v : x;
    x = x < -40.0f ? splat(-40.0f).v : x;
    constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
    const Floats shifted = x * 1.44269504f + kRounder;
    const Floats k = shifted - kRounder;
    const Floats r = (x - k * 0.693359375f) + k * 2.12194440e-4f;  // ln 2 in two parts; the first product is exact.
    Floats series = r * (1.0f / 5040) + 1.0f / 720;
    series = series * r + 1.0f / 120;
    series = series * r + 1.0f / 24;
    series = series * r + 1.0f / 6;
    series = series * r + 0.5f;
    const Floats power = (Floats)(((Words)shifted + 127u) << 23);
    return power * (series * r * r + r) + (power + c);
  }

  template <class R, class T>
  static ESIB_HD R read(const T* p, int n) {
    R whole;
    if (__builtin_expect(n == W, 1)) {
      __builtin_memcpy(&whole, p, sizeof whole);
    } else {
      T part[W] = {};
      for (int i = 0; i < n; ++i) part[i] = p[i];
      __builtin_memcpy(&whole, part, sizeof whole);
    }
    return whole;
  }

  template <class R, class T>
  static ESIB_HD void write(T* p, R whole, int n) {
    if (__builtin_expect(n == W, 1)) {
      __builtin_memcpy(p, &whole, sizeof whole);
    } else {
      T part[W];
      __builtin_memcpy(part, &whole, sizeof whole);
      for (int i = 0; i < n; ++i) p[i] = part[i];
    }
  }
};

}  // namespace esib
