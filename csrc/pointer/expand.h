// Gives each chosen offer its row, and tells the float operations which embeddings make that row's input.
#pragma once

#include "pointer/arena.h"

namespace esib {

// The rows of a round's plan. Each has a column for each new arena row.
enum PointerPlan : int64_t {
  kOperatorRow,  // operator * max_length + position
  kOperandRows,  // Two, into [leaves; max_length tuples; no operand].
  kPointerPlanRows = kOperandRows + 2,
};

// Appends rows first_row .. first_row + plan.cols - 1. One index for each entry of `chosen`.
struct PointerAppend : IndexOp {
  PointerArena arena;
  Indices chosen, tickets;  // [B * width]
  int64_t leaves = 0;       // Of the whole batch.
  int64_t first_row = 0;
  Matrix<int32_t> plan;  // out [kPointerPlanRows, new rows]

  ESIB_HD int64_t size() const { return chosen.size; }

  ESIB_HD void run(int64_t i) const {
    const int64_t column = tickets[i];
    if (chosen[i] == kNone || column < 0 || column >= plan.cols) return;
    const int64_t offer = arena.offer(chosen[i]), from = arena.row_of(offer), r = first_row + column;
    const PointerNode before = arena.nodes[from];
    const int64_t op = arena.operator_of(offer), position = int64_t{before.length} + 1;

    plan[kOperatorRow][column] = static_cast<int32_t>(op * arena.max_length + position);
    for (int which = 0; which < 2; ++which) {
      const int64_t a = arena.operand_of(offer, which);
      const int64_t row = a < before.leaves ? arena.candidates[from][a] : leaves + a - before.leaves;
      plan[kOperandRows + which][column] = static_cast<int32_t>(op < kEquals ? leaves + arena.max_length : row);
    }

    for (int64_t t = 0; t < arena.paths.cols; ++t) {
      arena.paths[r][t] = t == position ? static_cast<int32_t>(r) : arena.paths[from][t];
    }
    // The tuple just taken becomes an operand, whose key is the state that predicted it. An equation has no value.
    const int64_t added = op == kEquals ? kNone : int64_t{before.leaves} + before.length;
    for (int64_t a = 0; a < arena.candidates.cols; ++a) {
      arena.candidates[r][a] = a == added ? static_cast<int32_t>(leaves + from) : arena.candidates[from][a];
    }
    arena.append(r, offer, {static_cast<int32_t>(offer), static_cast<int32_t>(position), before.leaves});
  }
};

}  // namespace esib
