// The float32 product. With few rows it is bound by memory, and reads the right factor once, where it lies.
#pragma once

#include "dense/blocked.h"
#include "dense/turned.h"

namespace esib::cpu {

// A word is one term.
template <class V>
struct Singles {
  static constexpr int kTerms = 1;
  using Sums = V;

  static ESIB_HD V word(V term, V) { return term; }
  static ESIB_HD V add_products(V sums, V a, V b) { return sums + a * b; }
};

template <class V>
struct Float32 {
  using Blocks = Blocked<V, Singles<V>>;
  static constexpr int W = V::kWidth, kVectors = kTileVectors<V>, kCols = kTileCols<V>;

  const Product& op;
  const Blocks blocks{op};

  void run() const {
    const int64_t rows = op.out.rows;
    if (rows > kFewRows || op.left.transposed) return blocks.run();
    each_block<V>(
        rows, op.out.cols, op.depth(), ceil_div(rows, kTileRows) * kTileRows, 8 * Blocks::kBlockCols,
        [&](Interval down, Interval along) { op.right.transposed ? dotted(down, along) : streamed(down, along); });
  }

 private:
  // A few rows of the right factor at a time, each from end to end, which the processor's prefetcher can follow.
  void streamed(Interval down, Interval along) const {
    constexpr int64_t kTerms = 16;
    float* edge = reinterpret_cast<float*>(scratch);
    for (int64_t k = 0; k < op.depth(); k += kTerms) {
      const Interval terms{k, lesser(k + kTerms, op.depth())};
      for (int64_t col = along.first; col < along.last; col += kCols) {
        const bool whole = col + kCols <= along.last;
        if (!whole) blocks.copy_right(edge, terms, {col, along.last});
        const float* right = whole ? op.right.stored[k] + col : edge;
        for (int64_t row = down.first; row < down.last; row += kTileRows) {
          with_count<kTileRows>(down.last - row, [&](auto count) {
            blocks.template tile<count>(row, col, along.last - col, k == 0, terms.size(), op.left.stored[row] + k,
                                        op.left.stored.stride, 1, right, whole ? op.right.stored.stride : kCols);
          });
        }
      }
    }
  }

  // Dot products of rows of both factors as they are stored.
  void dotted(Interval down, Interval along) const {
    for (int64_t col = along.first; col < along.last; col += kVectors) {
      for (int64_t row = down.first; row < down.last; row += kTileRows) {
        with_count<kTileRows>(down.last - row, [&](auto count) { dots<count>(row, col, along.last); });
      }
    }
  }

  template <int Rows>
  __attribute__((noinline)) void dots(int64_t row, int64_t col, int64_t end) const {
    const float *b[kVectors], *a = op.left.stored[row];
    const int64_t a_stride = op.left.stored.stride, depth = op.depth(), whole = depth - depth % W;
    const int64_t ahead = kVectors * op.right.stored.stride;
    V sums[Rows][kVectors];
    ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
      b[v] = op.right.stored[lesser(col + v, end - 1)];
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = V::splat(0);
    }
    for (int64_t k = 0; k < whole; k += W) {
      V right[kVectors];
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
        right[v] = V::load(b[v] + k, W);
        __builtin_prefetch(b[v] + k + ahead, 0, 2);
      }
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        const V left = V::load(a + r * a_stride + k, W);
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = sums[r][v] + left * right[v];
      }
    }
    float totals[Rows][kVectors];
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) totals[r][v] = sums[r][v].sum();
    }
    for (int r = 0; r < Rows; ++r) {
      for (int v = 0; v < lesser(kVectors, end - col); ++v) {
        for (int64_t k = whole; k < depth; ++k) totals[r][v] += a[r * a_stride + k] * b[v][k];
        op.out[row + r][col + v] = totals[r][v] + (op.bias.data ? op.bias[col + v] : 0);
      }
    }
  }
};

template <class V>
void launch(const Product& op) {
  if constexpr (V::kWidth == 16) {  // Narrower registers would need several passes over the weights.
    if (Turned<V, Singles<V>>::suits(op)) return Turned<V, Singles<V>>{op}.run();
  }
  Float32<V>{op}.run();
}

}  // namespace esib::cpu
