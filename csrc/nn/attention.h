// Additive attention over ragged groups of keys, without ever holding rows x keys x d.
//
//   scores[r, j] = w . tanh(queries[r] + keys[first + j])        Scores; alone, this is leaf scoring
//   context[r]   = sum_j softmax(scores[r])[j] values[first + j] Pool
//
// where `first` starts the group of row r. The backward operations recompute tanh. Those that sum over columns have a
// body for each device, in attention_cpu.h and attention_cuda.cuh; the others are written here, once.
#pragma once

#include "platform/operation.h"

namespace esib {

struct Range {
  int64_t first, size;
};

// Entry i of a ragged list with these `offsets`, kept inside [0, total) whatever the offsets hold.
ESIB_HD Range ragged(Indices offsets, int64_t i, int64_t total) {
  if (i < 0 || i + 1 >= offsets.size) return {0, 0};
  const int64_t first = clamp(offsets[i], 0, total);
  return {first, clamp(offsets[i + 1], first, total) - first};
}

// Which keys each row sees.
struct Groups {
  Indices of_row;   // [R]
  Indices offsets;  // [G + 1]: group g has keys offsets[g] .. offsets[g + 1] - 1.
  int64_t keys = 0;
  int64_t width = 0;  // Columns of the score matrix, at least the largest group's size.

  ESIB_HD Range keys_of(int64_t r) const {
    const Range range = ragged(offsets, of_row[r], keys);
    return {range.first, lesser(range.size, width)};
  }
};

// The inverse: which rows see each key. Sums over rows then need no atomics and repeat bit for bit.
struct Readers {
  Indices key_offsets;  // [G + 1]
  Indices row_offsets;  // [G + 1], into `rows`
  Indices rows;         // [R], sorted by group
  int64_t width = 0;

  // body(r, j) for each row r that sees `key` as its j-th. A key in no group has none.
  struct Of {
    Indices rows;
    Range range;
    int64_t j;

    template <class Body>
    ESIB_HD void each(Body body) const {
      for (int64_t i = 0; i < range.size; ++i) body(clamp(rows[range.first + i], 0, rows.size - 1), j);
    }
  };

  ESIB_HD Of of(int64_t key) const {
    int64_t group = 0;  // The last one that starts at or before the key.
    for (int64_t end = key_offsets.size; end - group > 1;) {
      const int64_t middle = (group + end) / 2;
      (key_offsets[middle] <= key ? group : end) = middle;
    }
    const int64_t j = key - key_offsets[group];
    return {rows, j >= 0 && j < width ? ragged(row_offsets, group, rows.size) : Range{0, 0}, j};
  }
};

struct ScoreInputs {
  Stored queries;            // [R, d]
  Stored keys;               // [M, d]
  Span<const float> weight;  // [d]
};

// Columns past a row's group get -infinity.
struct Scores : ScoreInputs {
  Dtype dtype;
  Matrix<float> scores;  // out [R, width]
  Groups groups;
};

struct ScoresQueryBackward : LaneOp, ScoreInputs {
  Stored grad_queries;              // out [R, d]
  Matrix<float> grad_weight;        // out [R, d]: each row's share; the caller sums them.
  Matrix<const float> grad_scores;  // [R, width]
  Groups groups;

  ESIB_HD int64_t rows() const { return queries.rows; }
  ESIB_HD int64_t cols() const { return queries.cols; }
  ESIB_HD int64_t depth() const { return groups.width; }

  template <class V, class T>
  ESIB_HD void run(int64_t r, Columns columns) const {
    const Range seen = groups.keys_of(r);
    columns.each<V>(cols(), [&](int64_t c, int n) {
      const V query = V::load(queries.row<T>(r) + c, n);
      V inner = V::splat(0), outer = V::splat(0);
      for (int64_t j = 0; j < seen.size; ++j) {
        const V t = tanh(query + V::load(keys.row<T>(seen.first + j) + c, n)), g = V::splat(grad_scores[r][j]);
        inner = inner + g * (V::splat(1) - t * t);
        outer = outer + g * t;
      }
      (inner * V::load(weight.data + c, n)).store(grad_queries.row<T>(r) + c, n);
      outer.store(grad_weight[r] + c, n);
    });
  }
};

struct ScoresKeyBackward : LaneOp, ScoreInputs {
  Stored grad_keys;                 // out [M, d]
  Matrix<const float> grad_scores;  // [R, width]
  Readers readers;

  ESIB_HD int64_t rows() const { return keys.rows; }
  ESIB_HD int64_t cols() const { return keys.cols; }

  template <class V, class T>
  ESIB_HD void run(int64_t m, Columns columns) const {
    const Readers::Of seen_by = readers.of(m);
    columns.each<V>(cols(), [&](int64_t c, int n) {
      const V key = V::load(keys.row<T>(m) + c, n);
      V inner = V::splat(0);
      seen_by.each([&](int64_t r, int64_t j) {
        const V t = tanh(key + V::load(queries.row<T>(r) + c, n));
        inner = inner + V::splat(grad_scores[r][j]) * (V::splat(1) - t * t);
      });
      (inner * V::load(weight.data + c, n)).store(grad_keys.row<T>(m) + c, n);
    });
  }
};

// A row with an empty group gets a zero context. Columns past a row's group get weight 0.
struct Pool {
  Dtype dtype;
  Stored context;              // out [R, d]
  Matrix<float> weights;       // out [R, width]: the softmax
  Matrix<const float> scores;  // [R, width]
  Stored values;               // [M, d]
  Groups groups;
};

// grad_scores[r, j] = weights[r, j] (u_j - sum_i weights[r, i] u_i), with u_j = grad_context[r] . values[first + j];
// 0 past the row's group.
struct PoolScoresBackward {
  Dtype dtype;
  Matrix<float> grad_scores;         // out [R, width]
  Matrix<const float> grad_context;  // [R, d]
  Matrix<const float> weights;       // [R, width]
  Stored values;                     // [M, d]
  Groups groups;
};

struct PoolValuesBackward : LaneOp {
  Stored grad_values;                // out [M, d]
  Matrix<const float> grad_context;  // [R, d]
  Matrix<const float> weights;       // [R, width]
  Readers readers;

  ESIB_HD int64_t rows() const { return grad_values.rows; }
  ESIB_HD int64_t cols() const { return grad_values.cols; }

  template <class V, class T>
  ESIB_HD void run(int64_t m, Columns columns) const {
    const Readers::Of seen_by = readers.of(m);
    columns.each<V>(cols(), [&](int64_t c, int n) {
      V total = V::splat(0);
      seen_by.each(
          [&](int64_t r, int64_t j) { total = total + V::splat(weights[r][j]) * V::load(grad_context[r] + c, n); });
      total.store(grad_values.row<T>(m) + c, n);
    });
  }
};

}  // namespace esib
