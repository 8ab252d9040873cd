// The product with int8 weights. Its inputs keep about 13 bits, since a transformer's have outliers that 8 would lose;
// an instruction then does twice the terms of a float32 one, and no sum can overflow.
#pragma once

#include "cpu.h"
#include "dense/integers.h"
#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"
#include "platform/simd.h"

namespace esib::cpu {

template <class V, bool Fused>
struct Int8 {
  static constexpr int W = V::kWidth, kVectors = kTileVectors<V>, kCols = kTileCols<V>;
  static constexpr int64_t kMostRows = 96;
  using Floats = typename V::Floats;
  using Integers = Int16<V, Fused>;
  using Sums = typename Integers::Sums;
  using Pairs = typename Integers::Pairs;

  const Int8Product& op;
  const int64_t pairs = ceil_div(op.x.cols, 2), stride = (ceil_div(pairs, kLine) | 1) * kLine * 2;

  void run() const {
    const int64_t most_rows = lesser(kMostRows, kScratchBytes / 2 / stride / kTileRows * kTileRows);
    const int64_t all_cols = ceil_div(op.out.cols, kCols) * kCols;
    each_block<V>(op.out.rows, op.out.cols, op.x.cols, most_rows, all_cols, [&](Interval down, Interval along) {
      int16_t* rounded = reinterpret_cast<int16_t*>(scratch);
      float steps[kMostRows];
      for (int64_t r = 0; r < down.size(); ++r) steps[r] = round_row(rounded + r * stride, op.x[down.first + r]);
      for (int64_t col = along.first; col < along.last; col += kCols) {
        // Each tile fetches its share of the next columns' weights.
        const int64_t step = ceil_div(2 * kCols, ceil_div(down.size(), kTileRows));
        const int8_t* ahead = op.weights[lesser(col + kCols, op.out.cols - 1) / kInt8Group];
        for (int64_t r = 0; r < down.size(); r += kTileRows, ahead += step * pairs) {
          with_count<kTileRows>(down.size() - r, [&](auto count) {
            tile<count>(down.first + r, col, rounded + r * stride, steps + r, ahead, step);
          });
        }
      }
    });
  }

 private:
  // Returns what one unit is worth: NaN for a row that is not finite.
  float round_row(int16_t* to, const float* x) const {
    Floats largest{}, faults{};
    across<V>(op.x.cols, [&](int64_t c, int n) {
      const Floats v = V::load(x + c, n).v, size = v < 0 ? -v : v;
      largest = size > largest ? size : largest;
      faults += v * 0;
    });
    float top = 0x1p-100f;
    for (int i = 0; i < W; ++i) top = largest[i] > top ? largest[i] : top;
    const float levels = static_cast<float>(lesser(INT16_MAX, INT32_MAX / 128 / op.x.cols)), scale = levels / top;
    across<V>(op.x.cols, [&](int64_t c, int n) {
      const Floats shifted = V::load(x + c, n).v * scale + 0x1.8p23f;  // Leaves the nearest integer in the low bits.
      const auto low = __builtin_convertvector((typename V::Words)shifted, typename V::Shorts);
      __builtin_memcpy(to + c, &low, sizeof low);
    });
    return top / levels + V{faults}.sum();
  }

  static ESIB_HD Pairs widen(const int8_t* p) {
#ifdef __AVX512BW__
    return (Pairs)_mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)));
#elif defined(__AVX2__)
    return (Pairs)_mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p)));
#else
    typename Register<int8_t, 2 * W>::Type bytes;
    __builtin_memcpy(&bytes, p, sizeof bytes);
    return __builtin_convertvector(bytes, Pairs);
#endif
  }

  template <int Rows>
  __attribute__((noinline)) void tile(int64_t row, int64_t col, const int16_t* a, const float* steps,
                                      const int8_t* ahead, int64_t step) const {
    const int8_t* b[kVectors];
    Sums sums[Rows][kVectors];
    ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int64_t c = col + v * W < op.out.cols ? col + v * W : col;
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = Sums{};
      b[v] = op.weights[c / kInt8Group] + c % kInt8Group * 2;
    }
    for (int64_t k = 0; k < pairs; ++k, ahead += step) {
      __builtin_prefetch(ahead, 0, 2);
      Pairs right[kVectors];
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = widen(b[v] + k * 2 * kInt8Group);
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        int32_t pair;
        __builtin_memcpy(&pair, a + r * stride + 2 * k, sizeof pair);
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = Integers::add_products(sums[r][v], (Pairs)(pair + Sums{}), right[v]);
        }
      }
    }
    V totals[Rows][kVectors];
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) totals[r][v] = {__builtin_convertvector(sums[r][v], Floats)};
    }
    across<V>(lesser(kCols, op.out.cols - col), [&](int64_t c, int n) {
      const V scales = V::load(op.scales.data + col + c, n);
      const V bias = op.bias.data ? V::load(op.bias.data + col + c, n) : V::splat(0);
      for (int r = 0; r < Rows; ++r) {
        (totals[r][c / W] * V::splat(steps[r]) * scales + bias).store(op.out[row + r] + col + c, n);
      }
    });
  }
};

template <class V>
void launch(const Int8Product& op) {
#ifdef __AVX512BW__
  if (has_vnni()) return Int8<V, true>{op}.run();
#endif
  Int8<V, false>{op}.run();
}

}  // namespace esib::cpu
