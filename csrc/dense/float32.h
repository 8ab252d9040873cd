// The float32 product. With few rows it is bound by memory, and reads the right factor once, where it lies.
#pragma once

#include "dense/blocked.h"
#include "dense/linear.h"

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
  static constexpr int kCols = kTileCols<V>;

  const Product& op;
  const Blocks blocks{op};

  void run() const {
    const int64_t rows = op.out.rows;
    if (rows > kFewRows || op.left.transposed || op.right.transposed) return blocks.run();
    each_block<kTileRows, kCols>(rows, op.out.cols, op.depth(), ceil_div(rows, kTileRows) * kTileRows,
                                 8 * Blocks::kBlockCols, [&](Interval down, Interval along) { streamed(down, along); });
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
};

template <class V>
void launch(const Product& op) {
  if (op.right.transposed && !op.left.transposed) {
    return FloatLinear<V>{{op.out, op.left.stored, {}, {{op.right.stored, {}, op.bias}}}}.run();
  }
  Float32<V>{op}.run();
}

}  // namespace esib::cpu
