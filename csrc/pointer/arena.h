// The arena of a search over 3-tuples: an operator and two operands.
//
// The row at position i reads tuple i - 1 and predicts tuple i. Its operands are numbered constants, the problem's
// slots, then the earlier tuples. The float side keeps one table of leaves for the whole batch, and its caches have a
// row for each arena row. Nothing in them is ever copied: a row lists the places that it may read.
#pragma once

#include "search/select.h"

namespace esib {

struct PointerNode {
  int32_t offer;
  int32_t length;
  int32_t leaves;  // The problem's constants and slots.
};

// The operators after kEquals take two operands, as it does.
enum PointerOperator : int64_t { kBegin, kEnd, kVariable, kEquals };

struct PointerArena : SearchArena<PointerNode> {
  Matrix<int32_t> paths;       // [rows, max_length]: the row at each position up to this row's own, then kNone
  Matrix<int32_t> candidates;  // [rows, K]: each operand's row in [leaves; arena rows], or kNone where it is masked

  ESIB_HD int64_t symbol(int64_t op, int64_t first, int64_t second) const {
    return (op * candidates.cols + first) * candidates.cols + second;
  }

  ESIB_HD int64_t operator_of(int64_t o) const { return symbols[o] / (candidates.cols * candidates.cols); }

  ESIB_HD int64_t operand_of(int64_t o, int which) const {
    return greater(symbols[o], 0) / (which ? 1 : candidates.cols) % candidates.cols;
  }

  ESIB_HD bool is_finished(int64_t o) const { return symbols[o] == symbol(kEnd, 0, 0); }
  ESIB_HD int64_t count_entries() const { return kNewRows + 1; }
  ESIB_HD int64_t kind(int64_t) const { return kNewRows; }
};

struct PointerSelect : Select<PointerArena> {};
struct PointerCount : CountRows<PointerArena> {};

}  // namespace esib
