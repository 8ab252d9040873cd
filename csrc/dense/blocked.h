// A product with many rows. It is bound by arithmetic, and copies blocks of both factors into the cache (Goto and van
// de Geijn, 2008).
#pragma once

#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"

namespace esib::cpu {

// The copies hold `Words::kTerms` terms in each 32-bit word. Of n words, word k has the terms k, n + k and so on.
// If `Words::kScaled`, they are whole numbers of a step, which each row and column of a copy has for itself, and which
// follows from the `joined` `size`s of its terms. A `Words::kLeftBias` flips those bits of the left factor's words.
template <class V, class Words>
struct Blocked {
  static constexpr int W = V::kWidth, kVectors = kTileVectors<V>, kCols = kTileCols<V>;
  static constexpr int kTerms = Words::kTerms, kWidening = kTerms == 4 ? 2 : 1;  // Few terms share a coarse step.
  static constexpr int64_t kDepth = (W == 16 ? 384 : 256) / kWidening, kBlockCols = 256 * kWidening, kBlockRows = 48;
  static constexpr int64_t kLeftStride = kDepth + kLine;  // No power of two, whose rows would share a cache set.
  static_assert(sizeof(float) * (kDepth * kBlockCols + kBlockRows * kLeftStride) <= kScratchBytes);

  static constexpr bool kScaled = requires { Words::kScaled; }, kBiased = requires { Words::kLeftBias; };
  using Sums = typename Words::Sums;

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
                                      const float* row_steps = nullptr, const float* col_steps = nullptr,
                                      const Sums* starts = nullptr) const {
    Sums sums[Rows][kVectors];
    ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = kBiased ? starts[v] : Sums{};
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
          for (int term = 0; term < kTerms && col + W < along.last; ++term) {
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
  static ESIB_HD int64_t words(Interval terms) { return ceil_div(terms.size(), kTerms); }

  // Writes the step of a row whose elements are terms, and returns its scale: one over the step.
  static ESIB_HD float measure_row([[maybe_unused]] float* step, const float* row, Interval terms) {
    if constexpr (kScaled) {
      V sizes[4] = {};
      across<V>(terms.size(), [&](int64_t k, int n) __attribute__((always_inline)) {
        const V next = Words::joined(sizes[0], Words::size(V::load(row + terms.first + k, n)));
        sizes[0] = sizes[1], sizes[1] = sizes[2], sizes[2] = sizes[3], sizes[3] = next;
      });
      ESIB_UNROLL for (int i = 1; i < 4; ++i) sizes[0] = Words::joined(sizes[0], sizes[i]);
      return 1 / (*step = Words::step(Words::total(sizes[0])));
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
          Words::joined(V::load(steps + c, W), Words::size(V::load(from[k] + cols.first + c, n))).store(steps + c, W);
        });
      }
      for (int64_t c = 0; c < width; ++c) scales[c] = 1 / (steps[c] = Words::step(steps[c]));
    }
  }

  // Of the terms read(0), read(1) and so on.
  template <class Read>
  static ESIB_HD V word(Read read, V scale) {
    V terms[kTerms];
    ESIB_UNROLL for (int i = 0; i < kTerms; ++i) terms[i] = kScaled ? read(i) * scale : read(i);
    return Words::word(terms);
  }

  // The words k to k + n of a row whose elements are terms.
  static ESIB_HD V from_row(const float* row, Interval terms, int64_t k, int n, float scale) {
    const auto read = [&](int i) __attribute__((always_inline)) {
      const int64_t term = terms.first + i * words(terms) + k;
      const int count = i ? static_cast<int>(lesser(terms.last - term, n)) : n;
      return count > 0 ? V::load(row + term, count) : V::splat(0);
    };
    return word(read, V::splat(scale));
  }

  // Word k of the columns `col` to `col + n` of a matrix whose rows are terms.
  static ESIB_HD V from_rows(Matrix<const float> from, Interval terms, int64_t k, int64_t col, int n,
                             const float* scales) {
    const auto read = [&](int i) __attribute__((always_inline)) {
      const int64_t term = terms.first + i * words(terms) + k;
      return !i || term < terms.last ? V::load(from[term] + col, n) : V::splat(0);
    };
    return word(read, kScaled ? V::load(scales, W) : V{});
  }

  static ESIB_HD V biased(V words) {
    if constexpr (kBiased) return {(typename V::Floats)((typename V::Words)words.v ^ Words::kLeftBias)};
    return words;
  }

  // Where each column's sums must start, to cancel what the left factor's bias adds to them.
  static void find_starts([[maybe_unused]] Sums* starts, const float* right, int64_t depth, int64_t cols) {
    if constexpr (kBiased) {
      for (int64_t col = 0; col < cols; col += kCols) {
        Sums sums[kVectors] = {};
        for (int64_t k = 0; k < depth; ++k, right += kCols) {
          ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[v] = Words::add_products(sums[v], biased(V{}), V::load(right + v * W, W));
          }
        }
        for (const Sums& sum : sums) *starts++ = -sum;
      }
    }
  }

  // Into [rows, kLeftStride], or [words, kBlockRows] if the factor is stored transposed.
  void copy_left(float* to, Interval rows, Interval terms, float* steps) const {
    const Matrix<const float> from = op.left.stored;
    if (op.left.transposed) {
      float scales[kBlockRows];
      measure_columns(steps, scales, from, terms, rows, kBlockRows);
      for (int64_t k = 0; k < words(terms); ++k, to += kBlockRows) {
        across<V>(rows.size(), [&](int64_t r, int n) {
          biased(from_rows(from, terms, k, rows.first + r, n, scales + r)).store(to + r, W);
        });
      }
      return;
    }
    for (int64_t r = rows.first; r < rows.last; ++r, to += kLeftStride) {
      const float scale = measure_row(steps++, from[r], terms);
      across<V>(words(terms),
                [&](int64_t k, int n) { biased(from_row(from[r], terms, k, n, scale)).store(to + k, W); });
    }
  }

  void block(Interval down, Interval along) const {
    float *right = reinterpret_cast<float*>(scratch), *left = right + kDepth * kBlockCols;
    float row_steps[kBlockRows], col_steps[kBlockCols];
    Sums starts[kBlockCols / W];
    const bool turned = op.left.transposed;
    const int64_t parts = ceil_div(op.depth(), kDepth * kTerms), height = turned ? kBlockRows : kTileRows;
    const int64_t row_step = turned ? 1 : kLeftStride, term_step = turned ? kBlockRows : 1;
    for (int64_t part = 0; part < parts; ++part) {
      const Interval terms = part_of(op.depth(), kLine * kTerms, part, parts);
      copy_right(right, terms, along, col_steps);
      find_starts(starts, right, words(terms), along.size());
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
                          col_steps + (col - along.first), starts + (col - along.first) / W);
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
