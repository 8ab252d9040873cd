// A product with many rows. It is bound by arithmetic, and copies blocks of both factors into the cache (Goto and van
// de Geijn, 2008).
#pragma once

#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"

namespace esib::cpu {

// The copies hold `Words::kTerms` terms, 1 or 2, in each 32-bit word. Of n words, word k has the terms k and n + k.
// If `Words::kScaled`, they are whole numbers of a step, which each row and column of a copy has for itself.
template <class V, class Words>
struct Blocked {
  static constexpr int W = V::kWidth, kVectors = kTileVectors<V>, kCols = kTileCols<V>;
  static constexpr int64_t kDepth = W == 16 ? 384 : 256, kBlockCols = 256, kBlockRows = 48;
  static constexpr int64_t kLeftStride = kDepth + kLine;  // No power of two, whose rows would share a cache set.
  static_assert(sizeof(float) * (kDepth * kBlockCols + kBlockRows * kLeftStride) <= kScratchBytes);

  static constexpr bool kScaled = requires { Words::kScaled; };

  const Product& op;

  void run() const {
    each_block<kTileRows, kCols>(op.out.rows, op.out.cols, op.depth(), ceil_div(op.out.rows, kTileRows) * kTileRows,
                                 kBlockCols, [&](Interval down, Interval along) { block(down, along); });
  }

  // Adds `depth` words to the tile at (row, col), of which `cols` columns exist; the first words start from the bias.
  // Left's element (r, k) is a[r * row_step + k * term_step], and right's row k is kCols floats at b + k * b_stride.
  template <int Rows>
  __attribute__((noinline)) void tile(int64_t row, int64_t col, int64_t cols, bool first, int64_t depth, const float* a,
                                      int64_t row_step, int64_t term_step, const float* b, int64_t b_stride,
                                      const float* row_steps = nullptr, const float* col_steps = nullptr) const {
    typename Words::Sums sums[Rows][kVectors];
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = typename Words::Sums{};
        if (v * W % kLine == 0) __builtin_prefetch(op.out[row + r] + col + v * W, 1);
      }
    }
    for (int64_t k = 0; k < depth; ++k, a += term_step, b += b_stride) {
      V right[kVectors];
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = V::load(b + v * W, W);
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        const V left = V::splat(a[r * row_step]);
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Words::add_products(sums[r][v], left, right[v]);
      }
    }
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      V totals[kVectors];
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
        if constexpr (kScaled) {
          totals[v] =
              V{__builtin_convertvector(sums[r][v], typename V::Floats) * row_steps[r]} * V::load(col_steps + v * W, W);
        } else {
          totals[v] = sums[r][v];
        }
      }
      float* out = op.out[row + r] + col;
      const float* before = !first ? out : op.bias.data ? op.bias.data + col : nullptr;
      if (cols >= kCols) {
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
          (before ? totals[v] + V::load(before + v * W, W) : totals[v]).store(out + v * W, W);
        }
      } else {
        float whole[kCols];
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) totals[v].store(whole + v * W, W);
        for (int64_t c = 0; c < cols; ++c) out[c] = whole[c] + (before ? before[c] : 0);
      }
    }
  }

  // Into panels of [words, kCols], filled up with zeros.
  void copy_right(float* to, Interval terms, Interval along, float* steps = nullptr) const {
    const Matrix<const float> from = op.right.stored;
    const int64_t depth = words(terms), width = ceil_div(along.size(), kCols) * kCols;
    const auto place = [&](int64_t k, int64_t c) { return to + (c / kCols * depth + k) * kCols + c % kCols; };
    float scales[kBlockCols];
    if (!op.right.transposed) {
      measure_columns(steps, scales, from, terms, along, width);
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t ahead = terms.first + k + 8; !kScaled && ahead < terms.last; ahead += depth) {
          prefetch(from, {ahead, ahead + 1}, along, 0, 1);
        }
        for (int64_t c = 0; c < width; c += W) {
          const int n = static_cast<int>(clamp(along.size() - c, 0, W));
          (n ? from_rows(from, terms, k, along.first + c, n, scales + c) : V::splat(0)).store(place(k, c), W);
        }
      }
      return;
    }
    for (int64_t c = 0; c < width; c += W) {
      for (int64_t i = c; kScaled && i < c + W; ++i) {
        scales[i] = measure_row(steps + i, from[lesser(along.first + i, along.last - 1)], terms);
      }
      across<V>(depth, [&](int64_t k, int n) {
        V square[W];
        ESIB_UNROLL for (int i = 0; i < W; ++i) {
          const int64_t col = along.first + c + i;
          square[i] = col < along.last ? from_row(from[col], terms, k, n, kScaled ? scales[c + i] : 1) : V::splat(0);
          for (int term = 0; term < Words::kTerms && col + W < along.last; ++term) {
            __builtin_prefetch(from[col + W] + terms.first + term * depth + k, 0, 2);
          }
        }
        V::transpose(square);
        ESIB_UNROLL for (int i = 0; i < W; ++i) {
          if (i < n) square[i].store(place(k + i, c), W);
        }
      });
    }
  }

 private:
  static ESIB_HD int64_t words(Interval terms) { return ceil_div(terms.size(), Words::kTerms); }

  // Writes the step of a row whose elements are terms, and returns its scale: one over the step.
  static ESIB_HD float measure_row([[maybe_unused]] float* step, const float* row, Interval terms) {
    if constexpr (kScaled) {
      V squares[4] = {};
      across<V>(terms.size(), [&](int64_t k, int n) __attribute__((always_inline)) {
        const V x = V::load(row + terms.first + k, n), sum = squares[0] + x * x;
        squares[0] = squares[1], squares[1] = squares[2], squares[2] = squares[3], squares[3] = sum;
      });
      return 1 / (*step = Words::step((squares[0] + squares[1] + squares[2] + squares[3]).sum()));
    }
    return 1;
  }

  // Writes `width` steps and scales, for the columns of a matrix whose rows are terms.
  static ESIB_HD void measure_columns([[maybe_unused]] float* steps, [[maybe_unused]] float* scales,
                                      Matrix<const float> from, Interval terms, Interval cols, int64_t width) {
    if constexpr (kScaled) {
      for (int64_t c = 0; c < width; ++c) steps[c] = 0;
      for (int64_t k = terms.first; k < terms.last; ++k) {
        if (k + 8 < terms.last) prefetch(from, {k + 8, k + 9}, cols, 0, 1);
        across<V>(cols.size(), [&](int64_t c, int n) __attribute__((always_inline)) {
          const V x = V::load(from[k] + cols.first + c, n);
          (x * x).add_to(steps + c, W);
        });
      }
      for (int64_t c = 0; c < width; ++c) scales[c] = 1 / (steps[c] = Words::step(steps[c]));
    }
  }

  static ESIB_HD V word(V first, V second, V scale) {
    return kScaled ? Words::word(first * scale, second * scale) : Words::word(first, second);
  }

  // The words k to k + n of a row whose elements are terms.
  static ESIB_HD V from_row(const float* row, Interval terms, int64_t k, int n, float scale) {
    const int64_t second = terms.first + words(terms) + k;
    const int seconds = Words::kTerms == 1 ? 0 : static_cast<int>(lesser(terms.last - second, n));
    return word(V::load(row + terms.first + k, n), seconds ? V::load(row + second, seconds) : V::splat(0),
                V::splat(scale));
  }

  // Word k of the columns `col` to `col + n` of a matrix whose rows are terms.
  static ESIB_HD V from_rows(Matrix<const float> from, Interval terms, int64_t k, int64_t col, int n,
                             const float* scales) {
    const int64_t second = terms.first + words(terms) + k;
    const bool has_second = Words::kTerms == 2 && second < terms.last;
    return word(V::load(from[terms.first + k] + col, n), has_second ? V::load(from[second] + col, n) : V::splat(0),
                kScaled ? V::load(scales, W) : V{});
  }

  // Into [rows, kLeftStride], or [words, kBlockRows] if the factor is stored transposed.
  void copy_left(float* to, Interval rows, Interval terms, float* steps) const {
    const Matrix<const float> from = op.left.stored;
    if (op.left.transposed) {
      float scales[kBlockRows];
      measure_columns(steps, scales, from, terms, rows, kBlockRows);
      for (int64_t k = 0; k < words(terms); ++k, to += kBlockRows) {
        across<V>(rows.size(),
                  [&](int64_t r, int n) { from_rows(from, terms, k, rows.first + r, n, scales + r).store(to + r, W); });
      }
      return;
    }
    for (int64_t r = rows.first; r < rows.last; ++r, to += kLeftStride) {
      const float scale = measure_row(steps++, from[r], terms);
      across<V>(words(terms), [&](int64_t k, int n) { from_row(from[r], terms, k, n, scale).store(to + k, W); });
    }
  }

  void block(Interval down, Interval along) const {
    float *right = reinterpret_cast<float*>(scratch), *left = right + kDepth * kBlockCols;
    float row_steps[kBlockRows], col_steps[kBlockCols];
    const bool turned = op.left.transposed;
    const int64_t parts = ceil_div(op.depth(), kDepth * Words::kTerms), height = turned ? kBlockRows : kTileRows;
    const int64_t row_step = turned ? 1 : kLeftStride, term_step = turned ? kBlockRows : 1;
    for (int64_t part = 0; part < parts; ++part) {
      const Interval terms = part_of(op.depth(), kLine * Words::kTerms, part, parts);
      copy_right(right, terms, along, col_steps);
      for (int64_t top = down.first; top < down.last; top += height) {
        const Interval rows{top, lesser(top + height, down.last)}, next{rows.last, lesser(top + 2 * height, down.last)};
        copy_left(left, rows, terms, row_steps);
        const int64_t tiles = ceil_div(rows.size(), kTileRows) * ceil_div(along.size(), kCols);
        int64_t done = 0;
        for (int64_t row = rows.first; row < rows.last; row += kTileRows) {
          for (int64_t col = along.first; col < along.last; col += kCols) {
            prefetch(op.left.stored, turned ? terms : next, turned ? next : terms, done++, tiles);
            with_count<kTileRows>(rows.last - row, [&](auto count) {
              tile<count>(row, col, along.last - col, part == 0, words(terms), left + (row - top) * row_step, row_step,
                          term_step, right + (col - along.first) * words(terms), kCols, row_steps + (row - top),
                          col_steps + (col - along.first));
            });
          }
        }
      }
    }
  }

  // Part i of `parts` of a block.
  static ESIB_HD void prefetch(Matrix<const float> from, Interval rows, Interval cols, int64_t i, int64_t parts) {
    const Interval own = part_of(rows.size(), 1, i, parts);
    for (int64_t r = rows.first + own.first; r < rows.first + own.last; ++r) {
      for (int64_t c = cols.first; c < cols.last; c += kLine) __builtin_prefetch(from[r] + c, 0, 2);
    }
  }
};

}  // namespace esib::cpu
