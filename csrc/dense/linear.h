// Linear maps in float32, whose weights are read once and where they lie. So no copy of them can go stale.
//
// It is the rows that are copied. A register holds four terms of each of W / 4 rows, and is multiplied by four
// consecutive weights of one output, repeated along it. So rows cost in steps of W / 4, however few there are.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "dense/activation.h"
#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"

namespace esib::cpu {

template <class V>
struct FloatLinear {
  static constexpr int W = V::kWidth, kTerms = 4, kRows = W / kTerms;        // Of a register.
  static constexpr int kVectors = W == 16 ? 3 : 2, kCols = W == 16 ? 8 : 6;  // Of a tile.
  static constexpr int64_t kDepth = 1024;
  // The copy stays in the second cache, of which a processor with AVX-512 has at least 1 MB.
  static constexpr int64_t kCopyFloats = (W == 16 ? kScratchBytes : kScratchBytes * 9 / 16) / sizeof(float);
  using Four = Simd<kTerms>;

  const Linear& op;
  const int64_t outputs = op.outputs(), parts = ceil_div(op.x.cols, kDepth);

  void run() const {
    const int64_t widest = ceil_div(ceil_div(op.x.cols, kLine), parts) * kLine;
    each_block<kRows, kCols>(op.out.rows, outputs, op.x.cols * op.count, kCopyFloats / widest / kRows * kRows, outputs,
                             [&](Interval down, Interval along) {
                               for (int64_t i = 0; i < parts; ++i) part(down, along, i);
                               if (op.activation != Activation::kNone) activate(down, along);
                             });
  }

 private:
  void part(Interval down, Interval along, int64_t i) const {
    const Interval terms = part_of(op.x.cols, kLine, i, parts);
    const int64_t vectors = ceil_div(down.size(), kRows), tiles = ceil_div(vectors, kVectors);
    const int64_t steps = ceil_div(terms.size(), kTerms), share = ceil_div(kCols, tiles);
    const int64_t least = vectors / tiles, larger = vectors % tiles;
    const auto each_tile = [&](auto body) __attribute__((always_inline)) {
      for (int64_t t = 0, first = 0; t < tiles; first += least + (t++ < larger)) {
        body(t, down.first + first * kRows, least + (t < larger), reinterpret_cast<V*>(scratch) + first * steps);
      }
    };
    each_tile([&](int64_t, int64_t row, int64_t count, V* to) { copy(to, count, row, down.last, terms); });
    for (int map = 0; map < op.count; ++map) {
      for (int64_t col = along.first; col < along.last; col += kCols) {
        // The next `kCols` rows of weights that this thread will read.
        const bool is_last = col + kCols >= along.last, ends_part = is_last && map + 1 == op.count;
        const Matrix<const float> next = op.maps[ends_part ? 0 : map + is_last].weights;
        const float* ahead =
            next[is_last ? along.first : col + kCols] + (ends_part && i + 1 < parts ? terms.last : terms.first);
        each_tile([&](int64_t t, int64_t row, int64_t count, const V* rows) {
          const Matrix<const float> fetched{ahead + t * share * next.stride, clamp(kCols - t * share, 0, share), 0,
                                            next.stride};
          with_count<kVectors>(count, [&](auto size) {
            tile<size>(rows, {row, lesser(row + size * kRows, down.last)}, terms, map, col, fetched);
          });
        });
      }
    }
  }

  void activate(Interval down, Interval along) const {
    for (int64_t r = down.first; r < down.last; ++r) {
      for (int map = 0; map < op.count; ++map) {
        float* out = op.out[r] + map * outputs + along.first;
        across<V>(along.size(), [&](int64_t c, int n) __attribute__((always_inline)) {
          activated(V::load(out + c, n), op.activation).store(out + c, n);
        });
      }
    }
  }

  // Into [step][count]. Rows from `end` on repeat the last one, and terms past the last are 0.
  void copy(V* to, int64_t count, int64_t row, int64_t end, Interval terms) const {
    for (int64_t r = 0; r < count * kRows; ++r) {
      const float* from = op.x[lesser(row + r, end - 1)] + terms.first;
      float* own = reinterpret_cast<float*>(to) + r * kTerms;
      across<Four>(terms.size(), [&](int64_t k, int n) __attribute__((always_inline)) {
        Four::load(from + k, n).store(own + k * count * kRows, kTerms);
      });
    }
  }

  static ESIB_HD V repeated(const float* four) {
#ifdef __AVX512F__
    return {_mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(four))};
#elif defined(__AVX2__)
    return {_mm256_broadcast_ps(reinterpret_cast<const __m128*>(four))};
#else
    return V::load(four, W);
#endif
  }

  // In each four lanes: a0 + a1, a2 + a3, b0 + b1, b2 + b3.
  static ESIB_HD V pair_sums(V a, V b) {
    constexpr auto kEven = [](int i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * W; };
    return shuffled(a, b, kEven) + shuffled(a, b, [](int i) { return decltype(kEven){}(i) + 1; });
  }

  // Meanwhile it fetches the rows of `fetched` from memory, in the order in which they lie.
  template <int Vectors>
  __attribute__((noinline)) void tile(const V* rows, Interval down, Interval terms, int map, int64_t col,
                                      Matrix<const float> fetched) const {
    constexpr int kFours = (kCols + 3) / 4;
    float* const out = op.out[down.first] + map * outputs + col;
    for (int64_t r = 0; r < down.size(); ++r) __builtin_prefetch(out + r * op.out.stride + kCols - 1, 1);
    const float* own[kCols];
    ESIB_UNROLL for (int c = 0; c < kCols; ++c) own[c] =
        op.maps[map].weights[lesser(col + c, outputs - 1)] + terms.first;
    V sums[Vectors][4 * kFours] = {};
    const auto step = [&](auto weights_of) __attribute__((always_inline)) {
      V left[Vectors];
      ESIB_UNROLL for (int v = 0; v < Vectors; ++v) left[v] = in_register(rows[v]);
      ESIB_UNROLL for (int c = 0; c < kCols; ++c) {
        const V weights = repeated(weights_of(c));
        ESIB_UNROLL for (int v = 0; v < Vectors; ++v) sums[v][c] = in_register(sums[v][c] + weights * left[v]);
      }
      rows += Vectors;
    };
    const float* ahead = fetched.data;
    int64_t k = 0, at = 0;
    for (; k + kLine <= terms.size(); k += kLine) {
#pragma GCC unroll 1
      for (int64_t i = 0; i < fetched.rows; ++i) {
        __builtin_prefetch(ahead + at, 0, 2);
        if ((at += kLine) >= terms.size()) at = 0, ahead += fetched.stride;
      }
      ESIB_UNROLL for (int i = 0; i < kLine; i += kTerms) {
        step([&](int c) __attribute__((always_inline)) { return own[c] + k + i; });
      }
    }
    if (k < terms.size()) {
      float last[kCols][kLine] = {};
      for (int c = 0; c < kCols; ++c) {
        for (int i = 0; i < kLine; ++i) last[c][i] = k + i < terms.size() ? own[c][k + i] : 0;
      }
      for (int i = 0; k + i < terms.size(); i += kTerms) {
        step([&](int c) __attribute__((always_inline)) { return last[c] + i; });
      }
    }
    Four totals[kFours][Vectors * kRows];
    ESIB_UNROLL for (int f = 0; f < kFours; ++f) {
      ESIB_UNROLL for (int v = 0; v < Vectors; ++v) {
        const V* four = sums[v] + 4 * f;
        const V total = pair_sums(pair_sums(four[0], four[1]), pair_sums(four[2], four[3]));
        __builtin_memcpy(totals[f] + v * kRows, &total, sizeof total);
      }
    }
    const float* bias = op.maps[map].bias.data;
    const float* before = terms.first ? out : bias ? bias + col : nullptr;
    const int64_t before_stride = terms.first ? op.out.stride : 0;
    const auto write = [&](int64_t cols) __attribute__((always_inline)) {
      for (int64_t r = 0; r < down.size(); ++r) {
        across<Four>(cols, [&](int64_t c, int n) __attribute__((always_inline)) {
          const Four total = totals[c / 4][r];
          (before ? total + Four::load(before + r * before_stride + c, n) : total)
              .store(out + r * op.out.stride + c, n);
        });
      }
    };
    col + kCols <= outputs ? write(kCols) : write(outputs - col);
  }
};

}  // namespace esib::cpu
