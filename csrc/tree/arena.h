// The arena of a tree search.
//
// A row's next step is a tree node. Its links replace both stacks of the GTS machine:
//   - the goal stack is the chain of `parent` links, restricted to the rows that are left children;
//   - the subtree stack is the same chain, restricted to right children, each of which keeps its left sibling.
// The roots start with every field 0.
#pragma once

#include "search/select.h"

namespace esib {

struct TreeNode {
  int32_t offer;
  int32_t parent;           // The row of the parent node in the tree.
  int32_t parent_operator;  // The symbol taken there.
  int32_t is_right;
  int32_t length;
  int32_t waiting;  // Right children still to come after this node's subtree.
};

// The kinds of new rows. kRightRows + m counts the right children whose left sibling takes m merges.
constexpr int64_t kLeftRows = kNewRows, kRightRows = kNewRows + 1;

struct TreeArena : SearchArena<TreeNode> {
  int64_t operators = 0;

  ESIB_HD bool is_leaf(int64_t o) const { return symbols[o] >= operators; }
  ESIB_HD bool is_finished(int64_t o) const { return is_leaf(o) && nodes[row_of(o)].waiting == 0; }
  ESIB_HD int64_t max_merges() const { return max_length / 2; }
  ESIB_HD int64_t count_entries() const { return kRightRows + max_merges() + 1; }

  // After a leaf at row r: merge(step, node) for each subtree that the leaf completes, innermost first. Returns the
  // row of the left child whose subtree is then whole.
  template <class Merge>
  ESIB_HD int64_t climb(int64_t r, Merge merge) const {
    for (int64_t step = 0; step < max_merges() && nodes[r].is_right; ++step) {
      merge(step, r);
      r = row(nodes[r].parent);
    }
    return r;
  }

  ESIB_HD int64_t kind(int64_t o) const {
    if (!is_leaf(o)) return kLeftRows;
    int64_t merges = 0;
    climb(row_of(o), [&](int64_t, int64_t) { ++merges; });
    return kRightRows + merges;
  }
};

struct TreeSelect : Select<TreeArena> {};
struct TreeCount : CountRows<TreeArena> {};

}  // namespace esib
