// The state of a beam search: every hypothesis expanded so far, of all problems, in one append-only arena.
//
// A row stands for a prefix together with the step that comes next, so a hypothesis forks by copying an index. Rows
// 0 .. B - 1 are the empty prefixes of the B problems. Each row has up to `offers` continuations, best first, and an
// offer's number is row * offers + rank.
//
// A decoder's arena derives from this one and adds `is_finished(offer)`, and `kind(offer)`: the entry of the counts
// under which the row that expands the offer falls.
#pragma once

#include "platform/view.h"

namespace esib {

constexpr int32_t kNone = -1;
constexpr int32_t kNotFinite = -2;  // In place of a row's first symbol: its logits held NaN or infinity.

// The vector that the host reads once a round.
enum Count : int64_t {
  kOpenProblems,    // Problems that need more rounds.
  kFaultyProblems,  // Problems with logits that are not finite.
  kNewRows,         // From here on: the round's new rows of each kind.
};

// A Node has at least `offer`, the one that its row expands, and `length`, the number of symbols before it.
// Subscripts are clamped, so that no content of these tensors can make a kernel leave them.
template <class Node>
struct SearchArena {
  static constexpr int64_t kNodeFields = sizeof(Node) / sizeof(int32_t);

  Span<Node> nodes;        // [rows]
  Span<int32_t> problems;  // [rows]
  Span<int32_t> symbols;   // [rows * offers]; kNone after a row's last offer
  Span<float> scores;      // [rows * offers]: log-probability of the whole prefix
  Span<int32_t> children;  // [rows * offers]: the row that expands the offer, or kNone
  int64_t offers = 0, max_length = 0;

  ESIB_HD int64_t row(int64_t r) const { return clamp(r, 0, nodes.size - 1); }
  ESIB_HD int64_t offer(int64_t o) const { return clamp(o, 0, symbols.size - 1); }
  ESIB_HD int64_t row_of(int64_t o) const { return o / offers; }
  ESIB_HD float prefix_score(int64_t r) const { return nodes[r].length ? scores[offer(nodes[r].offer)] : 0; }

  ESIB_HD void clear_offers(int64_t r) const {
    for (int64_t o = r * offers; o < (r + 1) * offers; ++o) {
      symbols[o] = children[o] = kNone;
      scores[o] = -kInfinity;
    }
  }

  // Keeps the best offers of row r in order; ties go to the one made first. Returns whether this one is among them.
  ESIB_HD bool make_offer(int64_t r, int64_t symbol, float score) const {
    const int64_t first = r * offers;
    int64_t o = first + offers - 1;
    if (!(score > scores[o])) return false;
    for (; o > first && score > scores[o - 1]; --o) {
      scores[o] = scores[o - 1];
      symbols[o] = symbols[o - 1];
    }
    scores[o] = score;
    symbols[o] = static_cast<int32_t>(symbol);
    return true;
  }

  ESIB_HD void append(int64_t r, int64_t expanded, const Node& node) const {
    nodes[r] = node;
    problems[r] = problems[row_of(expanded)];
    children[expanded] = static_cast<int32_t>(r);
  }
};

}  // namespace esib
