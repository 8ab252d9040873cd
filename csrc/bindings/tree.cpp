// Entry points of the wave schedule and the tree search. The structs in tree/ say what each argument means.
#include <pybind11/numpy.h>

#include "bindings/search.h"
#include "tree/schedule.h"

namespace esib {
namespace {

using py::handle;

TreeArena read_arena(Call& call, const Handles& tensors, int64_t operators, int64_t max_length) {
  call.require(operators >= 0 && operators <= kLargestIndex / 2, "operators", "is out of range");
  return {read_search_arena<TreeNode>(call, tensors, 5, max_length), operators};
}

void tree_offers(Stream stream, const Handles& arena, handle operator_logits, handle leaf_logits, handle leaf_offsets,
                 handle leaf_mask, handle roles, int64_t first_row, int64_t max_length) {
  Call call("tree_offers", stream);
  TreeOffers op;
  op.operator_logits = call.matrix<const float>(operator_logits, "operator_logits");
  op.leaf_logits = call.matrix<const float>(leaf_logits, "leaf_logits", op.size());
  op.leaf_mask = call.span<const bool>(leaf_mask, "leaf_mask");
  op.leaf_offsets = call.offsets(leaf_offsets, "leaf_offsets", kAny, op.leaf_mask.size, op.leaf_logits.cols);
  if (!roles.is_none()) op.grammar.roles = call.span<const int32_t>(roles, "roles");
  op.arena = read_arena(call, arena, op.operator_logits.cols, max_length);
  op.first_row = first_row;
  check_new_rows(call, op.arena, first_row, op.size());
  call.launch(op);
}

void tree_select(Stream stream, handle status, handle scratch, handle chosen, handle tickets, handle counts,
                 handle result_symbols, handle result_scores, const Handles& arena, int64_t least, int64_t operators,
                 int64_t max_length) {
  Call call("tree_select", stream);
  select_and_count<TreeSelect, TreeCount>(call, read_arena(call, arena, operators, max_length),
                                          {status, scratch, chosen, tickets, counts, result_symbols, result_scores},
                                          least);
}

void tree_append(Stream stream, const Handles& arena, handle plan, handle chosen, handle tickets, handle counts,
                 handle leaf_offsets, int64_t first_row, int64_t operators, int64_t max_length) {
  Call call("tree_append", stream);
  TreeAppend op;
  op.arena = read_arena(call, arena, operators, max_length);
  op.plan = call.matrix<int32_t>(plan, "plan");
  call.require(op.plan.rows >= kMerges, "plan", "must have at least three rows");
  const int64_t problems = read_chosen(call, op, chosen, tickets);
  op.counts = call.span<const int32_t>(counts, "counts", op.arena.count_entries());
  op.leaf_offsets = call.span<const int32_t>(leaf_offsets, "leaf_offsets", problems + 1);
  op.first_row = first_row;
  check_new_rows(call, op.arena, first_row, op.plan.cols);
  call.launch(op);
}

bool is_listing(handle object) { return py::isinstance<py::list>(object) || py::isinstance<py::tuple>(object); }

Targets read_targets(handle listings, int64_t problems) {
  if (!is_listing(listings)) throw py::type_error("targets must be a list of lists of symbols");
  const py::tuple all(py::reinterpret_borrow<py::object>(listings));
  if (static_cast<int64_t>(all.size()) != problems) {
    throw py::value_error("targets has " + std::to_string(all.size()) + " entries for " + std::to_string(problems) +
                          " problems");
  }
  Targets targets;
  for (size_t b = 0; b < all.size(); ++b) {
    const auto refuse = [&](const std::string& cause) {
      return py::type_error("targets[" + std::to_string(b) + "] " + cause);
    };
    const auto add = [&](handle symbol) {
      try {
        targets.symbols.push_back(symbol.cast<int32_t>());
      } catch (const py::cast_error&) {
        throw refuse("holds " + std::string(py::repr(symbol)) + ", which is no symbol's number");
      }
    };
    if (!is_listing(all[b])) throw refuse("must be a list of symbols");
    for (const handle node : all[b]) {
      if (is_listing(node)) {
        for (const handle symbol : node) add(symbol);
      } else {
        add(node);
      }
      targets.symbol_offsets.push_back(static_cast<int32_t>(targets.symbols.size()));
    }
    targets.node_offsets.push_back(static_cast<int32_t>(targets.symbol_offsets.size() - 1));
  }
  return targets;
}

// Returns the fields of Schedule by name.
py::dict tree_schedule(handle targets, const py::array_t<bool, py::array::c_style>& slots, int32_t operators,
                       int32_t constants) {
  if (slots.ndim() != 2) throw py::value_error("slots must have two dimensions");
  if (operators < 0 || constants < 0) throw py::value_error("operators and constants must not be negative");
  const Schedule schedule =
      make_schedule(read_targets(targets, slots.shape(0)),
                    {slots.data(), slots.shape(0), slots.shape(1), slots.shape(1)}, operators, constants);
  py::dict fields;
#define ESIB_FIELD(name) fields[#name] = py::array_t<int32_t>(schedule.name.size(), schedule.name.data())
  ESIB_FIELD(row_waves);
  ESIB_FIELD(operator_waves);
  ESIB_FIELD(merge_waves);
  ESIB_FIELD(problems);
  ESIB_FIELD(positions);
  ESIB_FIELD(gold);
  ESIB_FIELD(problem_offsets);
  ESIB_FIELD(problem_rows);
  ESIB_FIELD(left_rows);
  ESIB_FIELD(right_rows);
  ESIB_FIELD(operator_rows);
  ESIB_FIELD(operators);
  ESIB_FIELD(siblings);
  ESIB_FIELD(merge_operators);
  ESIB_FIELD(merge_lefts);
  ESIB_FIELD(merge_rights);
  ESIB_FIELD(mean_offsets);
  ESIB_FIELD(mean_members);
  ESIB_FIELD(leaf_offsets);
  ESIB_FIELD(leaves);
#undef ESIB_FIELD
  return fields;
}

}  // namespace

void bind_tree(py::module_& module) {
  module.def("tree_schedule", tree_schedule);
  module.def("tree_offers", tree_offers);
  module.def("tree_select", tree_select);
  module.def("tree_append", tree_append);
  module.attr("TREE_NODE_FIELDS") = TreeArena::kNodeFields;
}

}  // namespace esib
