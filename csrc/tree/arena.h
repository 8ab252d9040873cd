// The state of a tree beam search: every hypothesis expanded so far, of all problems, in one append-only arena.
//
// A row stands for a prefix of an expression together with the tree node that comes next. Its links replace both
// stacks of the GTS machine, so a hypothesis forks by copying an index:
//   - the goal stack is the chain of `parent` links, restricted to the rows that are left children;
//   - the subtree stack is the same chain, restricted to right children, each of which keeps its left sibling.
// Rows 0 .. B - 1 are the roots of the B problems and start with every field 0.
//
// Each row has up to `offers` continuations, best first. An offer's number is row * offers + rank.
#pragma once

#include "platform/view.h"

namespace esib {

struct Node {
  int32_t offer;            // The offer that this row expands.
  int32_t parent;           // The row of the parent node in the tree.
  int32_t parent_operator;  // The symbol taken there.
  int32_t is_right;
  int32_t length;   // Symbols before this node.
  int32_t waiting;  // Right children still to come after this node's subtree.
};

constexpr int64_t kNodeFields = sizeof(Node) / sizeof(int32_t);
constexpr int32_t kNone = -1;
constexpr int32_t kNotFinite = -2;  // In place of a row's first symbol: its logits held NaN or infinity.

// Subscripts are clamped, so that no content of these tensors can make a kernel leave them.
struct Arena {
  Span<Node> nodes;        // [rows]
  Span<int32_t> problems;  // [rows]
  Span<int32_t> symbols;   // [rows * offers]; kNone after a row's last offer
  Span<float> scores;      // [rows * offers]: log-probability of the whole prefix
  Span<int32_t> children;  // [rows * offers]: the row that expands the offer, or kNone
  int64_t offers = 0, operators = 0, max_length = 0;

  ESIB_HD int64_t row(int64_t r) const { return clamp(r, 0, nodes.size - 1); }
  ESIB_HD int64_t offer(int64_t o) const { return clamp(o, 0, symbols.size - 1); }
  ESIB_HD int64_t row_of(int64_t o) const { return o / offers; }
  ESIB_HD bool is_leaf(int64_t o) const { return symbols[o] >= operators; }
  ESIB_HD bool is_finished(int64_t o) const { return is_leaf(o) && nodes[row_of(o)].waiting == 0; }
  ESIB_HD int64_t max_merges() const { return max_length / 2; }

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
};

// The vector that the host reads once a round.
enum Count : int64_t {
  kOpenProblems,    // Problems that need more rounds.
  kFaultyProblems,  // Problems with logits that are not finite.
  kLeftRows,        // New rows that are left children.
  kRightRows,       // kRightRows + m: new right children whose left sibling takes m merges.
};

}  // namespace esib
