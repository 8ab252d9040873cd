// Multi-head dot-product attention over listed rows of a cache, which is read where it lies.
//
//   scores[r, head, j] = scale * queries[r, head] . keys[list_r[j], head]      Dots; alone, these are pointer logits
//   out[r, head]       = sum_j softmax(scores[r, head])[j] values[list_r[j], head]      Dots with `softmax`, then Blend
//
// Only a search uses them, so there are no gradients. Dots has a body for each device, in cached_cpu.h and
// cached_cuda.cuh.
#pragma once

#include "platform/operation.h"

namespace esib {

// Which rows of the cache each row reads. An entry outside the cache, such as -1, is a gap.
struct Lists {
  Matrix<const int32_t> entries;  // [G, width], G >= 1
  Indices of_row;                 // [R]. Absent: row r has list r.
  int64_t cached = 0;             // Rows of the cache.

  ESIB_HD const int32_t* of(int64_t r) const {
    return entries[of_row.data ? clamp(of_row[r], 0, entries.rows - 1) : r];
  }
  ESIB_HD bool holds(int64_t entry) const { return entry >= 0 && entry < cached; }
};

// A gap gets the score -infinity, or with `softmax` the weight 0.
struct Dots {
  Dtype dtype;
  Matrix<float> out;  // [R, heads * width]
  Stored queries;     // [R, d]
  Stored keys;        // [cached, d]
  Lists lists;
  int64_t heads;
  float scale;
  bool softmax;
};

// One row of the launch is one head of one row of `out`.
struct Blend : LaneOp {
  Stored out;                   // [R, d]
  Matrix<const float> weights;  // [R, heads * width]
  Stored values;                // [cached, d]
  Lists lists;
  int64_t heads;

  ESIB_HD int64_t rows() const { return out.rows * heads; }
  ESIB_HD int64_t cols() const { return out.cols / heads; }
  ESIB_HD int64_t depth() const { return lists.entries.cols; }

  template <class V, class T>
  ESIB_HD void run(int64_t i, Columns columns) const {
    const int64_t r = i / heads, head = i - r * heads, size = cols(), width = depth();
    const int32_t* list = lists.of(r);
    const float* own = weights[r] + head * width;
    columns.each<V>(size, [&](int64_t c, int n) {
      V total = V::splat(0);
      for (int64_t j = 0; j < width; ++j) {
        if (lists.holds(list[j]))
          total = total + V::splat(own[j]) * V::load(values.row<T>(list[j]) + head * size + c, n);
      }
      total.store(out.row<T>(r) + head * size + c, n);
    });
  }
};

}  // namespace esib
