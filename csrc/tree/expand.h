// Gives each chosen offer its row, and tells the float operations what to read.
//
// A round's rows are sorted: left children, then right children by falling number of merges. Every matrix product of
// the round then works on a contiguous run of rows.
#pragma once

#include "platform/operation.h"
#include "tree/arena.h"

namespace esib {

// The rows of a round's plan. Each has a column for each new arena row.
enum Plan : int64_t {
  kParentRow,  // Whose goal and context make the raw goal.
  kChildGate,  // The parent's operator, plus O for a right child.
  kLeafRow,    // Right children: the leaf just taken, as a row of all problems' leaves.
  kMerges,     // kMerges + 2 m: the row that holds the left operand of merge m. The next: that merge's operator.
};

// Appends rows first_row .. first_row + plan.cols - 1. One index for each entry of `chosen`.
struct TreeAppend : IndexOp {
  TreeArena arena;
  Indices chosen, tickets;  // [B * width]
  Indices counts;
  Indices leaf_offsets;  // [B + 1]
  int64_t first_row = 0;
  Matrix<int32_t> plan;  // out [kMerges + 2 * most merges, new rows]; entries that do not apply are left alone

  ESIB_HD int64_t size() const { return chosen.size; }

  ESIB_HD void run(int64_t i) const {
    if (chosen[i] == kNone) return;
    const int64_t offer = arena.offer(chosen[i]), from = arena.row_of(offer), own_kind = arena.kind(offer);
    int64_t column = tickets[i];
    if (own_kind != kLeftRows) {
      column += counts[kLeftRows];
      for (int64_t k = own_kind + 1; k < counts.size; ++k) column += counts[k];
    }
    if (column < 0 || column >= plan.cols) return;

    const int32_t symbol = arena.symbols[offer], problem = arena.problems[from];
    const TreeNode before = arena.nodes[from];
    TreeNode node{static_cast<int32_t>(offer), static_cast<int32_t>(from), symbol, 0, 0, 0};
    node.length = static_cast<int32_t>(int64_t{before.length} + 1);
    node.waiting = static_cast<int32_t>(int64_t{before.waiting} + (own_kind == kLeftRows ? 1 : -1));
    if (own_kind != kLeftRows) {
      const int64_t sibling = arena.climb(from, [&](int64_t step, int64_t right) {
        if (kMerges + 2 * step + 1 >= plan.rows) return;
        plan[kMerges + 2 * step][column] = static_cast<int32_t>(right);
        plan[kMerges + 2 * step + 1][column] = arena.nodes[right].parent_operator;
      });
      node.parent = arena.nodes[sibling].parent;
      node.parent_operator = arena.nodes[sibling].parent_operator;
      node.is_right = 1;
      const int64_t first_leaf = leaf_offsets[clamp(problem, 0, leaf_offsets.size - 1)];
      plan[kLeafRow][column] = static_cast<int32_t>(first_leaf + symbol - arena.operators);
    }
    plan[kParentRow][column] = node.parent;
    plan[kChildGate][column] = static_cast<int32_t>(node.parent_operator + node.is_right * arena.operators);
    arena.append(first_row + column, offer, node);
  }
};

}  // namespace esib
