// Gather, concatenate and drop out in one pass: how the input rows of every matrix product are built.
#pragma once

#include "platform/operation.h"
#include "platform/random.h"

namespace esib {

constexpr int kMaxParts = 3;

// Row r of `joined` is made of row index[r] of each part's table, side by side.
struct JoinedRows : LaneOp {
  struct Part {
    Stored table;
    Indices index;       // Absent: row r itself.
    int64_t column = 0;  // Where the part starts in `joined`.

    // The table's row for row r, or -1 where the index is out of range.
    ESIB_HD int64_t find(int64_t r) const {
      const int64_t row = index.data ? index[r] : r;
      return row >= 0 && row < table.rows ? row : -1;
    }
  };

  Stored joined;
  Part parts[kMaxParts];
  int count = 0;
  Dropout dropout;

  ESIB_HD int64_t rows() const { return joined.rows; }
  ESIB_HD int64_t cols() const {
    return greater(parts[0].table.cols, greater(parts[1].table.cols, parts[2].table.cols));
  }

  // body(part) for each part. Constant subscripts keep a CUDA kernel's arguments out of local memory.
  template <class Body>
  ESIB_HD void each_part(Body body) const {
    if (count > 0) body(parts[0]);
    if (count > 1) body(parts[1]);
    if (count > 2) body(parts[2]);
  }
};

// joined (out) = dropout([table_0[index_0]; table_1[index_1]; ...]). An index out of range gives zeros.
struct Gather : JoinedRows {
  template <class V, class T>
  ESIB_HD void run(int64_t r, Columns columns) const {
    const RowMask mask = dropout.row(r);
    each_part([&](const Part& part) {
      const int64_t row = part.find(r);
      T* out = joined.row<T>(r) + part.column;
      columns.each<V>(part.table.cols, [&](int64_t c, int n) {
        V x = row < 0 ? V::splat(0) : V::load(part.table.row<T>(row) + c, n);
        if (dropout.seed) x = x * V::mask(mask, part.column + c);
        x.store(out + c, n);
      });
    });
  }
};

// The gradient of Gather: each table (in and out, always float32) gains its share of dropout(joined).
struct Scatter : JoinedRows {
  static constexpr bool kRowsCollide = true;

  template <class V, class T>
  ESIB_HD void run(int64_t r, Columns columns) const {
    const RowMask mask = dropout.row(r);
    each_part([&](const Part& part) {
      const int64_t row = part.find(r);
      if (row < 0) return;
      const T* grad = joined.row<T>(r) + part.column;
      columns.each<V>(part.table.cols, [&](int64_t c, int n) {
        V x = V::load(grad + c, n);
        if (dropout.seed) x = x * V::mask(mask, part.column + c);
        x.add_to(part.table.row<float>(row) + c, n);
      });
    });
  }
};

}  // namespace esib
