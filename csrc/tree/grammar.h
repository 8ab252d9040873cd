// Which symbols may stand where in a tree that is a system of equations (Qin et al., EMNLP 2020):
//
//   tree     := expression without unknowns | system
//   system   := equation | ";" equation system
//   equation := "=" expression expression
#pragma once

#include "tree/arena.h"

namespace esib {

// Of an operator or a constant.
enum Role : int32_t { kPlain, kEqualsSign, kSeparator, kUnknown };

// Where the next node of a row stands.
struct TreePlace {
  bool is_root = false, needs_equation = false, in_system = false;
  bool is_first = false;  // Whether it is a left child.
  int64_t spare = 0;      // Symbols that the limit leaves once this node and every waiting one are as short as can be.

  ESIB_HD bool allows(int32_t role, bool is_operator) const {
    if (role == kEqualsSign) return needs_equation || (is_root && spare >= 2);
    if (role == kSeparator) return is_root ? spare >= 6 : needs_equation && !is_first && spare >= 4;
    if (needs_equation) return false;
    return is_operator ? spare >= 2 : role != kUnknown || in_system;
  }
};

struct TreeGrammar {
  Span<const int32_t> roles;  // [O + C], or empty if all are plain

  ESIB_HD int32_t role(int64_t symbol) const { return symbol >= 0 && symbol < roles.size ? roles[symbol] : kPlain; }

  ESIB_HD TreePlace place(const TreeArena& arena, int64_t r) const {
    TreeNode node = arena.nodes[r];
    TreePlace place;
    place.is_root = node.length == 0;
    place.is_first = !node.is_right;
    place.needs_equation = !place.is_root && role(node.parent_operator) == kSeparator;
    place.spare = arena.max_length - node.length - node.waiting - (place.needs_equation ? 3 : 1);
    for (int64_t step = 0; roles.size && node.length && step < arena.max_length; ++step) {
      const int32_t above = role(node.parent_operator);
      place.in_system |= above == kEqualsSign;
      if (above == kSeparator && !node.is_right) place.spare -= 2;  // What waits there is an equation, not a leaf.
      node = arena.nodes[arena.row(node.parent)];
    }
    return place;
  }
};

}  // namespace esib
