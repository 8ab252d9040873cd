// Entry points of the wave schedule and the tree search. The structs in tree/ say what each argument means.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <limits>
#include <vector>

#include "bindings/call.h"
#include "tree/schedule.h"

namespace esib {
namespace {

using py::handle;
constexpr int64_t kLargestIndex = std::numeric_limits<int32_t>::max();

// `tensors` holds nodes [rows, kNodeFields], problems [rows], then symbols, scores and children, each [rows, offers].
Arena read_arena(Call& call, const std::vector<py::object>& tensors, int64_t operators, int64_t max_length) {
  call.require(tensors.size() == 5, "arena", "must hold five tensors");
  call.require(operators >= 0 && operators <= kLargestIndex / 2, "operators", "is out of range");
  call.require(max_length >= 1 && max_length <= kLargestIndex, "max_length", "is out of range");
  const Matrix<int32_t> nodes = call.matrix<int32_t>(tensors[0], "arena nodes", kAny, kNodeFields);
  const Matrix<int32_t> symbols = call.matrix<int32_t>(tensors[2], "arena symbols", nodes.rows);
  const int64_t rows = nodes.rows, offers = symbols.cols;
  call.require(rows * offers > 0 && rows * offers <= kLargestIndex, "arena", "must hold 1 to 2^31 - 1 offers");
  return {{reinterpret_cast<Node*>(call.flat(nodes, "arena nodes").data), rows},
          call.span<int32_t>(tensors[1], "arena problems", rows),
          call.flat(symbols, "arena symbols"),
          call.flat(call.matrix<float>(tensors[3], "arena scores", rows, offers), "arena scores"),
          call.flat(call.matrix<int32_t>(tensors[4], "arena children", rows, offers), "arena children"),
          offers,
          operators,
          max_length};
}

void check_rows(const Call& call, const Arena& arena, int64_t first_row, int64_t rows) {
  call.require(first_row >= 0 && first_row <= arena.nodes.size - rows, "first_row",
               "must leave the rows inside the arena");
}

void tree_offers(Stream stream, const std::vector<py::object>& arena, handle operator_logits, handle leaf_logits,
                 handle leaf_offsets, handle leaf_mask, int64_t first_row, int64_t max_length) {
  Call call("tree_offers", stream);
  MakeOffers op;
  op.operator_logits = call.matrix<const float>(operator_logits, "operator_logits");
  op.leaf_logits = call.matrix<const float>(leaf_logits, "leaf_logits", op.size());
  op.leaf_mask = call.span<const bool>(leaf_mask, "leaf_mask");
  op.leaf_offsets = call.offsets(leaf_offsets, "leaf_offsets", kAny, op.leaf_mask.size, op.leaf_logits.cols);
  op.arena = read_arena(call, arena, op.operator_logits.cols, max_length);
  op.first_row = first_row;
  check_rows(call, op.arena, first_row, op.size());
  call.launch(op);
}

void tree_select(Stream stream, handle status, handle scratch, handle chosen, handle tickets, handle counts,
                 handle result_symbols, handle result_scores, const std::vector<py::object>& arena, int64_t operators,
                 int64_t max_length) {
  Call call("tree_select", stream);
  Select select;
  select.arena = read_arena(call, arena, operators, max_length);
  select.status = call.span<int32_t>(status, "status");
  const int64_t problems = select.size();
  call.require(problems <= select.arena.nodes.size, "arena", "must hold a row for each problem");
  select.scratch = call.matrix<int32_t>(scratch, "scratch", problems);
  call.require(select.scratch.cols >= 3, "scratch", "must have three columns for each place in the beam");
  select.chosen = call.matrix<int32_t>(chosen, "chosen", problems);
  call.require(select.chosen.cols >= 1, "chosen", "must have a column");
  select.counts = call.span<int32_t>(counts, "counts", kRightRows + select.arena.max_merges() + 1);
  select.result_scores = call.matrix<float>(result_scores, "result_scores", problems);
  const int64_t n_best = select.result_scores.cols;
  call.require(n_best >= 1 && n_best <= select.beam_size(), "result_scores", "must have 1 to beam_size columns");
  select.result_symbols = call.matrix<int32_t>(result_symbols, "result_symbols", problems * n_best, max_length);

  CountRows count;
  count.arena = select.arena;
  const Span<int32_t> all_chosen = call.flat(select.chosen, "chosen");
  count.chosen = {all_chosen.data, all_chosen.size};
  count.counts = select.counts;
  count.tickets = call.flat(call.matrix<int32_t>(tickets, "tickets", problems, select.chosen.cols), "tickets");
  call.launch(select);
  call.launch(count);
}

void tree_append(Stream stream, const std::vector<py::object>& arena, handle plan, handle chosen, handle tickets,
                 handle counts, handle leaf_offsets, int64_t first_row, int64_t operators, int64_t max_length) {
  Call call("tree_append", stream);
  AppendRows op;
  op.arena = read_arena(call, arena, operators, max_length);
  op.plan = call.matrix<int32_t>(plan, "plan");
  call.require(op.plan.rows >= kMerges, "plan", "must have at least three rows");
  const Matrix<const int32_t> offers = call.matrix<const int32_t>(chosen, "chosen");
  op.chosen = call.flat(offers, "chosen");
  op.tickets = call.flat(call.matrix<const int32_t>(tickets, "tickets", offers.rows, offers.cols), "tickets");
  op.counts = call.span<const int32_t>(counts, "counts", kRightRows + op.arena.max_merges() + 1);
  op.leaf_offsets = call.span<const int32_t>(leaf_offsets, "leaf_offsets", offers.rows + 1);
  op.first_row = first_row;
  check_rows(call, op.arena, first_row, op.plan.cols);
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
  ESIB_FIELD(steps);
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
  module.attr("NODE_FIELDS") = kNodeFields;
  module.attr("STATUS_FAULTY") = static_cast<int32_t>(kFaulty);
}

}  // namespace esib
