// The product with 8-bit weights and 8-bit inputs, for which AVX-512 VNNI does four times the terms of a float32
// instruction. A transformer's inputs have outliers, beside which the others would round to 0. So each block of terms
// is first multiplied by a Hadamard matrix, which spreads an outlier over the block (Ashkboos et al., QuaRot, 2024).
#pragma once

#include "cpu.h"
#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"
#include "platform/simd.h"

namespace esib::cpu {

// `Fused` uses the instruction of AVX-512 VNNI. Without it the sums are the same, and slow.
template <class V, bool Fused>
struct Rotated {
  static constexpr int W = V::kWidth, kVectors = kTileVectors<V>, kCols = kTileCols<V>;
  static constexpr int64_t kMostRows = 96, kPanelBytes = kRotatedTerms * kRotatedGroup;
  using Floats = typename V::Floats;
  using Sums = typename Register<int32_t, W>::Type;

  // One block of one row.
  struct Rounded {
    int8_t terms[kRotatedTerms];
    float step;     // What one unit is worth: NaN if the block is not finite.
    int32_t start;  // Cancels the 128 that each weight is stored with.
  };
  static_assert(sizeof(Rounded) * kTileRows * (kInt8Depth / kRotatedTerms) <= kScratchBytes);

  const RotatedProduct& op;
  const int64_t blocks = op.scales.rows;

  void run() const {
    const int64_t fitting = kScratchBytes / sizeof(Rounded) / blocks / kTileRows * kTileRows;
    const int64_t all_cols = ceil_div(op.out.cols, kCols) * kCols;
    each_block<V>(op.out.rows, op.out.cols, op.x.cols, lesser(kMostRows, fitting), all_cols,
                  [&](Interval down, Interval along) {
                    Rounded* rounded = reinterpret_cast<Rounded*>(scratch);  // [block][row]
                    for (int64_t r = 0; r < down.size(); ++r) {
                      for (int64_t b = 0; b < blocks; ++b) round(rounded[b * down.size() + r], down.first + r, b);
                    }
                    for (int64_t col = along.first; col < along.last; col += kCols) columns(down, col, rounded);
                  });
  }

 private:
  // The steps of the Hadamard transform that lie within a register.
  template <int Distance, int... I>
  static ESIB_HD Floats mix_lanes(Floats v, std::integer_sequence<int, I...> lanes) {
#ifdef __clang__
    const Floats other = __builtin_shufflevector(v, v, (I ^ Distance)...);
#else
    const Floats other = __builtin_shuffle(v, Sums{(I ^ Distance)...});
#endif
    v = v * Floats{(I & Distance ? -1.0f : 1.0f)...} + other;
    if constexpr (2 * Distance < W) return mix_lanes<2 * Distance>(v, lanes);
    return v;
  }

  void round(Rounded& to, int64_t row, int64_t block) const {
    constexpr int kCount = kRotatedTerms / W;
    const float* x = op.x[row] + block * kRotatedTerms;
    float padded[kRotatedTerms];
    if (const int64_t terms = op.x.cols - block * kRotatedTerms; terms < kRotatedTerms) {
      for (int64_t k = 0; k < kRotatedTerms; ++k) padded[k] = k < terms ? x[k] : 0;
      x = padded;
    }
    Floats v[kCount];
    ESIB_UNROLL for (int i = 0; i < kCount; ++i) {
      v[i] = mix_lanes<1>(V::load(x + i * W, W).v, std::make_integer_sequence<int, W>{});
    }
    ESIB_UNROLL for (int distance = 1; distance < kCount; distance *= 2) {
      ESIB_UNROLL for (int i = 0; i < kCount; ++i) {
        if (i & distance) continue;
        const Floats first = v[i], second = v[i + distance];
        v[i] = first + second, v[i + distance] = first - second;
      }
    }
    V largest = V::splat(0x1p-100f);
    ESIB_UNROLL for (int i = 0; i < kCount; ++i) largest = max(largest, V{v[i] < 0 ? -v[i] : v[i]});
    const float top = largest.greatest(), scale = 127 / top;
    V total = V::splat(0);
    ESIB_UNROLL for (int i = 0; i < kCount; ++i) {
      const Floats shifted = v[i] * scale + 0x1.8p23f;  // Leaves the nearest integer in the low bits.
      const auto low = __builtin_convertvector((Sums)shifted, typename Register<int8_t, W>::Type);
      __builtin_memcpy(to.terms + i * W, &low, sizeof low);
      total.v += shifted - 0x1.8p23f;
    }
    const float sum = total.sum();  // NaN if any term was not finite.
    to.step = top / 127 + sum * 0;
    to.start = sum == sum ? -128 * static_cast<int32_t>(sum) : 0;
  }

  // One block's weights stay in the nearest cache while all rows pass, and each tile fetches a share of later ones.
  void columns(Interval down, int64_t col, const Rounded* rounded) const {
    V totals[kMostRows][kVectors];
    const int64_t cols = lesser(kCols, op.out.cols - col),
                  share = ceil_div(kPanelBytes / 64, ceil_div(down.size(), kTileRows));
    V bias[kVectors] = {};
    if (op.bias.data) across<V>(cols, [&](int64_t c, int n) { bias[c / W] = V::load(op.bias.data + col + c, n); });
    for (int64_t r = 0; r < down.size(); ++r) __builtin_memcpy(totals[r], bias, sizeof bias);
    const uint8_t* weights = op.weights[col / kRotatedGroup] + col % kRotatedGroup * 4;
    for (int64_t b = 0; b < blocks; ++b, weights += kPanelBytes, rounded += down.size()) {
      const uint8_t* ahead = weights + 2 * kPanelBytes;
      const float* next_scales = b + 1 < blocks ? op.scales[b + 1] + col : op.scales[0] + col + kCols;
      for (int c = 0; c < kCols; c += kLine) __builtin_prefetch(next_scales + c);
      for (int64_t r = 0; r < down.size(); r += kTileRows, ahead += 64 * share) {
        with_count<kTileRows>(down.size() - r, [&](auto count) {
          tile<count>(totals + r, rounded + r, weights, op.scales[b] + col, ahead, share);
        });
      }
    }
    for (int64_t r = 0; r < down.size(); ++r) {
      across<V>(cols, [&](int64_t c, int n) { totals[r][c / W].store(op.out[down.first + r] + col + c, n); });
    }
  }

  // Each word of `sums` plus the four products of its unsigned `weights` and its signed `terms`.
  static ESIB_HD Sums add_products(Sums sums, Sums weights, Sums terms) {
#ifdef __AVX512BW__
    if constexpr (Fused) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(terms));
      return sums;
    }
#endif
    for (int shift = 0; shift < 32; shift += 8) sums += (weights >> shift & 255) * (terms << (24 - shift) >> 24);
    return sums;
  }

  template <int Rows>
  __attribute__((noinline)) static void tile(V (*totals)[kVectors], const Rounded* rows, const uint8_t* weights,
                                             const float* scales, const uint8_t* ahead, int64_t lines) {
    Sums sums[Rows][kVectors];
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = rows[r].start + Sums{};
    }
#pragma GCC unroll 1
    for (int k = 0; k < kRotatedTerms; k += 4, weights += 4 * kRotatedGroup, ahead += 2 * lines) {
      __builtin_prefetch(ahead, 0, 2);
      Sums right[kVectors];
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) __builtin_memcpy(&right[v], weights + 4 * v * W, sizeof(Sums));
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        int32_t terms;
        __builtin_memcpy(&terms, rows[r].terms + k, sizeof terms);
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = add_products(sums[r][v], right[v], terms + Sums{});
      }
    }
    ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats scale = V::load(scales + v * W, W).v;
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        totals[r][v].v += __builtin_convertvector(sums[r][v], Floats) * (scale * rows[r].step);
      }
    }
  }
};

template <class V>
void launch(const RotatedProduct& op) {
#ifdef __AVX512BW__
  if (has_vnni()) return Rotated<V, true>{op}.run();
#endif
  Rotated<V, false>{op}.run();
}

}  // namespace esib::cpu
