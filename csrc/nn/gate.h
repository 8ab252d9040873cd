// The gate tanh(a) * sigmoid(b), where a and b are the two halves of a row.
#pragma once

#include "platform/operation.h"

namespace esib {

struct Gate : LaneOp {
  Stored out;     // [R, d]
  Stored halves;  // [R, 2d]
  Stored table;   // [any, 2d], optional: row index[r] is added to row r of `halves` first.
  Indices index;  // [R], with `table`

  ESIB_HD int64_t rows() const { return out.rows; }
  ESIB_HD int64_t cols() const { return out.cols; }

  template <class V, class T>
  ESIB_HD void run(int64_t r, Columns columns) const {
    const int64_t d = out.cols;
    const T* x = halves.row<T>(r);
    const T* share = table.rows ? table.row<T>(clamp(index[r], 0, table.rows - 1)) : nullptr;
    columns.each<V>(d, [&](int64_t c, int n) {
      V a = V::load(x + c, n), b = V::load(x + d + c, n);
      if (share) {
        a = a + V::load(share + c, n);
        b = b + V::load(share + d + c, n);
      }
      (tanh(a) * sigmoid(b)).store(out.row<T>(r) + c, n);
    });
  }
};

struct GateBackward : LaneOp {
  Stored grad_halves;        // out [R, 2d]
  Matrix<const float> grad;  // [R, d]
  Stored halves;             // [R, 2d]

  ESIB_HD int64_t rows() const { return grad.rows; }
  ESIB_HD int64_t cols() const { return grad.cols; }

  template <class V, class T>
  ESIB_HD void run(int64_t r, Columns columns) const {
    const int64_t d = grad.cols;
    const T* x = halves.row<T>(r);
    T* out = grad_halves.row<T>(r);
    columns.each<V>(d, [&](int64_t c, int n) {
      const V one = V::splat(1), t = tanh(V::load(x + c, n)), s = sigmoid(V::load(x + d + c, n));
      const V g = V::load(grad[r] + c, n) * s;
      (g * (one - t * t)).store(out + c, n);
      (g * t * (one - s)).store(out + d + c, n);
    });
  }
};

}  // namespace esib
