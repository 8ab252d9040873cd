// A few rows times a matrix whose rows are terms, as in the gradient of a wave's inputs. It is bound by memory.
//
// The matrix is read once, where it lies, in bands of a few rows. A tile is one cache line wide and goes down a band,
// which no prefetcher of the processor follows. So meanwhile it fetches as many lines of the next band, in the order
// in which they lie. The sums are kept side by side, since the rows of the result tend to share a cache set.
#pragma once

#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"

namespace esib::cpu {

template <class V>
struct Streamed {
  static constexpr int W = V::kWidth, kVectors = kLine / W, kRows = W == 16 ? 16 : 12 / kVectors;  // Of a tile.
  static constexpr int64_t kBand = 16, kMostCols = 2048;
  static_assert(sizeof(float) * kFewRows * kMostCols <= kScratchBytes);

  const Product& op;  // With at most kFewRows rows, and neither factor transposed.

  void run() const {
    each_block<kFewRows, kLine>(op.out.rows, op.out.cols, op.depth(), kFewRows, kMostCols,
                                [&](Interval, Interval along) { block(along); });
  }

 private:
  void block(Interval along) const {
    const Matrix<const float> right = op.right.stored;
    const int64_t rows = op.out.rows, tiles = ceil_div(rows, kRows), lines = ceil_div(along.size(), kLine);
    const int64_t least = rows / tiles, larger = rows % tiles, share = ceil_div(kBand, tiles);
    const auto sums = [&](int64_t r, int64_t c) {
      return reinterpret_cast<float*>(scratch) + (c / kLine * rows + r) * kLine + c % kLine;
    };
    for (int64_t c = 0; c < lines * kLine; c += W) {
      const int n = op.bias.data ? static_cast<int>(clamp(along.size() - c, 0, W)) : 0;
      const V bias = n ? V::load(op.bias.data + along.first + c, n) : V::splat(0);
      for (int64_t r = 0; r < rows; ++r) bias.store(sums(r, c), W);
    }

    alignas(64) float left[kBand][kFewRows], edge[kBand][kLine] = {};
    for (int64_t k = 0; k < op.depth(); k += kBand) {
      const int64_t depth = lesser(kBand, op.depth() - k);
      for (int64_t r = 0; r < rows; ++r) {
        for (int64_t i = 0; i < depth; ++i) left[i][r] = op.left.stored[r][k + i];
      }
      int64_t next_row = k + kBand, next_line = 0;
      for (int64_t c = 0; c < along.size(); c += kLine) {
        Matrix<const float> band{right[k] + along.first + c, depth, lesser(kLine, along.size() - c), right.stride};
        if (band.cols < kLine) {
          for (int64_t i = 0; i < depth; ++i) __builtin_memcpy(edge[i], band[i], band.cols * sizeof(float));
          band.data = edge[0], band.stride = kLine;
        }
        for (int64_t t = 0, r = 0; t < tiles; r += least + (t++ < larger)) {
          const int64_t fetched = next_row < op.depth() ? lesser(share, lines - next_line) : 0;
          const float* ahead = fetched ? right[next_row] + along.first + next_line * kLine : nullptr;
          with_count<kRows>(least + (t < larger),
                            [&](auto count) { tile<count>(sums(r, c), left[0] + r, band, ahead, fetched); });
          if ((next_line += fetched) == lines) ++next_row, next_line = 0;
        }
      }
    }

    for (int64_t r = 0; r < rows; ++r) {
      across<V>(along.size(), [&](int64_t c, int n) { V::load(sums(r, c), W).store(op.out[r] + along.first + c, n); });
    }
  }

  template <int Rows>
  static __attribute__((noinline)) void tile(float* sums, const float* left, const Matrix<const float>& band,
                                             const float* ahead, int64_t fetched) {
    V own[Rows][kVectors] = {};
#pragma GCC unroll 1
    for (int64_t k = 0; k < band.rows; ++k, left += kFewRows) {
      if (k < fetched) __builtin_prefetch(ahead + k * kLine, 0, 2);
      V right[kVectors];
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = in_register(V::load(band[k] + v * W, W));
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        const V term = V::splat(left[r]);
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) own[r][v] = own[r][v] + term * right[v];
      }
    }
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) own[r][v].add_to(sums + r * kLine + v * W, W);
    }
  }
};

}  // namespace esib::cpu
