// The shapes of operation that both devices can launch from one body.
//
// An operation is a struct of views, passed by value. One that fits none of the bases here derives from none
// and has a `launch` overload for each device.
#pragma once

#include "platform/view.h"

namespace esib {

// `run(i)` for each i below `size()`: a threaded loop on the CPU, a thread for each i on CUDA.
struct IndexOp {
  // True asks the CPU for one thread and rising i, so that its results repeat bit for bit.
  static constexpr bool kInOrder = false;
};

// The columns that one call covers: V::kWidth of them from each of first, first + step, ... below last.
struct Columns {
  int64_t first, last, step;

  // Calls body(column, n) for each such run, cut to the n columns that lie below `width`.
  template <class V, class Body>
  ESIB_HD void each(int64_t width, Body body) const {
    for (int64_t c = first, end = lesser(last, width); c < end; c += step) {
      body(c, static_cast<int>(lesser(V::kWidth, width - c)));
    }
  }
};

// `run<V, T>(row, columns)` over a grid of `rows()` by `cols()` whose columns are independent. T is the storage type
// named by `dtype`. V holds V::kWidth floats: a SIMD register on the CPU, 16 bytes' worth of T on CUDA. It offers
//   V::splat(x), V::load(pointer, n), v.store(pointer, n), v.add_to(float pointer, n)    on the first n lanes
//   +, -, *, tanh(v), sigmoid(v)
//   V::mask(row_mask, column)                                                             see random.h
struct LaneOp {
  // True when two rows may add to the same place: the CPU then splits columns among threads, not rows.
  static constexpr bool kRowsCollide = false;

  Dtype dtype = Dtype::kFloat32;

  // About how many inputs make one output; lets small jobs skip the threads.
  ESIB_HD int64_t depth() const { return 1; }
};

// `run<V, T>(row, columns, sum)` for each of `rows()` rows whose `cols()` columns depend on each other through sums.
// `sum(v)` adds up v over its lanes and over all who share the row: one thread on the CPU, a block on CUDA. They must
// all call it equally often. V is as in LaneOp, and `v.first(n)` is v with 0 in the lanes from n on.
struct RowOp {
  Dtype dtype = Dtype::kFloat32;
};

}  // namespace esib
