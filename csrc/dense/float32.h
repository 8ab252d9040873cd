// The float32 product. With many rows it is bound by arithmetic, and copies blocks of both factors into the cache
// (Goto and van de Geijn, 2008). With few it is bound by memory, and reads the right factor once, where it lies.
#pragma once

#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"

namespace esib::cpu {

template <class V>
struct Float32 {
  static constexpr int W = V::kWidth, kVectors = kTileVectors<V>, kCols = kTileCols<V>;
  static constexpr int64_t kDepth = W == 16 ? 384 : 256, kBlockCols = 256, kBlockRows = 48;
  static constexpr int64_t kLeftStride = kDepth + kLine;  // No power of two, whose rows would share a cache set.
  static constexpr int64_t kFewRows = 48;
  static_assert(sizeof(float) * (kDepth * kBlockCols + kBlockRows * kLeftStride) <= kScratchBytes);

  const Product& op;

  void run() const {
    const int64_t rows = op.out.rows, cols = op.out.cols, depth = op.depth();
    const bool few = rows <= kFewRows && !op.left.transposed;
    const int64_t all_rows = ceil_div(rows, kTileRows) * kTileRows;
    each_block<V>(rows, cols, depth, all_rows, few ? 8 * kBlockCols : kBlockCols, [&](Interval down, Interval along) {
      if (!few) return copied(down, along);
      op.right.transposed ? dotted(down, along) : streamed(down, along);
    });
  }

 private:
  // Adds `depth` terms to the tile at (row, col), of which `cols` columns exist; the first terms start from the bias.
  // Left's element (r, k) is a[r * row_step + k * term_step], and right's row k is kCols floats at b + k * b_stride.
  template <int Rows>
  __attribute__((noinline)) void tile(int64_t row, int64_t col, int64_t cols, bool first, int64_t depth, const float* a,
                                      int64_t row_step, int64_t term_step, const float* b, int64_t b_stride) const {
    V sums[Rows][kVectors];
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = V::splat(0);
        if (v * W % kLine == 0) __builtin_prefetch(op.out[row + r] + col + v * W, 1);
      }
    }
    for (int64_t k = 0; k < depth; ++k, a += term_step, b += b_stride) {
      V right[kVectors];
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = V::load(b + v * W, W);
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        const V left = V::splat(a[r * row_step]);
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = sums[r][v] + left * right[v];
      }
    }
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      float* out = op.out[row + r] + col;
      const float* before = !first ? out : op.bias.data ? op.bias.data + col : nullptr;
      if (cols >= kCols) {
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
          (before ? sums[r][v] + V::load(before + v * W, W) : sums[r][v]).store(out + v * W, W);
        }
      } else {
        float whole[kCols];
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v].store(whole + v * W, W);
        for (int64_t c = 0; c < cols; ++c) out[c] = whole[c] + (before ? before[c] : 0);
      }
    }
  }

  void copied(Interval down, Interval along) const {
    float *right = reinterpret_cast<float*>(scratch), *left = right + kDepth * kBlockCols;
    const bool turned = op.left.transposed;
    const int64_t parts = ceil_div(op.depth(), kDepth), height = turned ? kBlockRows : kTileRows;
    const int64_t row_step = turned ? 1 : kLeftStride, term_step = turned ? kBlockRows : 1;
    for (int64_t part = 0; part < parts; ++part) {
      const Interval terms = part_of(op.depth(), kLine, part, parts);
      copy_right(right, terms, along);
      for (int64_t top = down.first; top < down.last; top += height) {
        const Interval rows{top, lesser(top + height, down.last)}, next{rows.last, lesser(top + 2 * height, down.last)};
        copy(left, turned ? term_step : row_step, op.left.stored, turned ? terms : rows, turned ? rows : terms);
        const int64_t tiles = ceil_div(rows.size(), kTileRows) * ceil_div(along.size(), kCols);
        int64_t done = 0;
        for (int64_t row = rows.first; row < rows.last; row += kTileRows) {
          for (int64_t col = along.first; col < along.last; col += kCols) {
            prefetch(op.left.stored, turned ? terms : next, turned ? next : terms, done++, tiles);
            with_count<kTileRows>(rows.last - row, [&](auto count) {
              tile<count>(row, col, along.last - col, part == 0, terms.size(), left + (row - top) * row_step, row_step,
                          term_step, right + (col - along.first) * terms.size(), kCols);
            });
          }
        }
      }
    }
  }

  // A few rows of the right factor at a time, each from end to end, which the processor's prefetcher can follow.
  void streamed(Interval down, Interval along) const {
    constexpr int64_t kTerms = 16;
    float* edge = reinterpret_cast<float*>(scratch);
    for (int64_t k = 0; k < op.depth(); k += kTerms) {
      const Interval terms{k, lesser(k + kTerms, op.depth())};
      for (int64_t col = along.first; col < along.last; col += kCols) {
        const bool whole = col + kCols <= along.last;
        if (!whole) copy_right(edge, terms, {col, along.last});
        const float* right = whole ? op.right.stored[k] + col : edge;
        for (int64_t row = down.first; row < down.last; row += kTileRows) {
          with_count<kTileRows>(down.last - row, [&](auto count) {
            tile<count>(row, col, along.last - col, k == 0, terms.size(), op.left.stored[row] + k,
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

  static void copy(float* to, int64_t stride, Matrix<const float> from, Interval rows, Interval cols) {
    for (int64_t r = rows.first; r < rows.last; ++r, to += stride) {
      across<V>(cols.size(), [&](int64_t c, int n) { V::load(from[r] + cols.first + c, n).store(to + c, W); });
    }
  }

  // Part i of `parts` of a block.
  static ESIB_HD void prefetch(Matrix<const float> from, Interval rows, Interval cols, int64_t i, int64_t parts) {
    const Interval own = part_of(rows.size(), 1, i, parts);
    for (int64_t r = rows.first + own.first; r < rows.first + own.last; ++r) {
      for (int64_t c = cols.first; c < cols.last; c += kLine) __builtin_prefetch(from[r] + c, 0, 2);
    }
  }

  // Into panels of [terms, kCols], filled up with zeros.
  void copy_right(float* to, Interval terms, Interval along) const {
    const Matrix<const float> from = op.right.stored;
    const int64_t depth = terms.size(), width = ceil_div(along.size(), kCols) * kCols;
    const auto place = [&](int64_t k, int64_t c) { return to + (c / kCols * depth + k) * kCols + c % kCols; };
    if (!op.right.transposed) {
      for (int64_t k = 0; k < depth; ++k) {
        prefetch(from, {terms.first + k + 8, lesser(terms.first + k + 9, terms.last)}, along, 0, 1);
        for (int64_t c = 0; c < width; c += W) {
          const int n = static_cast<int>(clamp(along.size() - c, 0, W));
          (n ? V::load(from[terms.first + k] + along.first + c, n) : V::splat(0)).store(place(k, c), W);
        }
      }
      return;
    }
    for (int64_t c = 0; c < width; c += W) {
      across<V>(depth, [&](int64_t k, int n) {
        V square[W];
        ESIB_UNROLL for (int i = 0; i < W; ++i) {
          const int64_t col = along.first + c + i;
          square[i] = col < along.last ? V::load(from[col] + terms.first + k, n) : V::splat(0);
          if (col + W < along.last) __builtin_prefetch(from[col + W] + terms.first + k, 0, 2);
        }
        V::transpose(square);
        ESIB_UNROLL for (int i = 0; i < W; ++i) {
          if (i < n) square[i].store(place(k + i, c), W);
        }
      });
    }
  }
};

template <class V>
void launch(const Product& op) {
  Float32<V>{op}.run();
}

}  // namespace esib::cpu
