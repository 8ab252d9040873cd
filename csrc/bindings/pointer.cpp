// Entry points of the pointer decoder's search. The structs in pointer/ say what each argument means.
#include "bindings/search.h"

namespace esib {
namespace {

using py::handle;

// After the tensors of any arena come `paths` and `candidates`.
PointerArena read_pointer_arena(Call& call, const Handles& tensors, int64_t max_length) {
  const SearchArena<PointerNode> base = read_search_arena<PointerNode>(call, tensors, 7, max_length);
  const PointerArena arena{base, call.matrix<int32_t>(tensors[5], "arena paths", base.nodes.size, max_length),
                           call.matrix<int32_t>(tensors[6], "arena candidates", base.nodes.size)};
  call.require(arena.candidates.cols >= 1 && arena.candidates.cols < 1 << 15, "arena", "must hold 1 to 32767 operands");
  return arena;
}

void pointer_offers(Stream stream, const Handles& arena, handle scratch, handle operator_logits, handle operand_logits,
                    int64_t first_row, int64_t max_length) {
  Call call("pointer_offers", stream);
  PointerOffers op;
  op.arena = read_pointer_arena(call, arena, max_length);
  const int64_t operands = op.arena.candidates.cols;
  op.operator_logits = call.matrix<const float>(operator_logits, "operator_logits");
  call.require(op.operator_logits.cols > kEquals, "operator_logits", "must have at least four columns");
  call.require(op.operator_logits.cols <= kLargestIndex / (operands * operands), "operator_logits",
               "and the operands make more than 2^31 - 1 tuples");
  op.operand_logits = call.matrix<const float>(operand_logits, "operand_logits", op.size(), 2 * operands);
  op.scratch = call.matrix<int32_t>(scratch, "scratch", op.size(), 2 * op.arena.offers);
  op.first_row = first_row;
  check_new_rows(call, op.arena, first_row, op.size());
  call.launch(op);
}

void pointer_select(Stream stream, handle status, handle scratch, handle chosen, handle tickets, handle counts,
                    handle result_symbols, handle result_scores, const Handles& arena, int64_t least,
                    int64_t max_length) {
  Call call("pointer_select", stream);
  select_and_count<PointerSelect, PointerCount>(
      call, read_pointer_arena(call, arena, max_length),
      {status, scratch, chosen, tickets, counts, result_symbols, result_scores}, least);
}

void pointer_append(Stream stream, const Handles& arena, handle plan, handle chosen, handle tickets, int64_t leaves,
                    int64_t first_row, int64_t max_length) {
  Call call("pointer_append", stream);
  PointerAppend op;
  op.arena = read_pointer_arena(call, arena, max_length);
  op.plan = call.matrix<int32_t>(plan, "plan", kPointerPlanRows);
  read_chosen(call, op, chosen, tickets);
  call.require(leaves >= 0 && leaves <= kLargestIndex - op.arena.nodes.size, "leaves", "is out of range");
  op.leaves = leaves;
  op.first_row = first_row;
  check_new_rows(call, op.arena, first_row, op.plan.cols);
  call.launch(op);
}

Lists read_lists(Call& call, handle lists, handle of_row, int64_t rows, const Stored& cache, int64_t heads) {
  call.require(heads >= 1 && heads <= cache.cols && cache.cols % heads == 0, "heads", "must divide the width");
  const Matrix<const int32_t> entries = call.matrix<const int32_t>(lists, "lists", of_row.is_none() ? rows : kAny);
  if (of_row.is_none()) return {entries, {}, cache.rows};
  call.require(entries.rows > 0, "lists", "must not be empty");
  return {entries, call.indices(of_row, "of_row", rows, entries.rows), cache.rows};
}

void dots(Stream stream, handle out, handle queries, handle keys, handle lists, handle of_row, int64_t heads,
          double scale, bool softmax) {
  Call call("dots", stream);
  Dots op{};
  op.queries = call.stored(queries, "queries");
  op.keys = call.stored(keys, "keys", kAny, op.queries.cols);
  op.lists = read_lists(call, lists, of_row, op.queries.rows, op.keys, heads);
  op.out = call.matrix<float>(out, "out", op.queries.rows, heads * op.lists.entries.cols);
  op.heads = heads;
  op.scale = static_cast<float>(scale);
  op.softmax = softmax;
  op.dtype = call.dtype();
  call.launch(op);
}

void blend(Stream stream, handle out, handle weights, handle values, handle lists, handle of_row, int64_t heads) {
  Call call("blend", stream);
  Blend op{};
  op.out = call.stored(out, "out");
  op.values = call.stored(values, "values", kAny, op.out.cols);
  op.lists = read_lists(call, lists, of_row, op.out.rows, op.values, heads);
  op.weights = call.matrix<const float>(weights, "weights", op.out.rows, heads * op.lists.entries.cols);
  op.heads = heads;
  op.dtype = call.dtype();
  call.launch(op);
}

}  // namespace

void bind_pointer(py::module_& module) {
  module.def("pointer_offers", pointer_offers);
  module.def("pointer_select", pointer_select);
  module.def("pointer_append", pointer_append);
  module.def("dots", dots);
  module.def("blend", blend);
}

}  // namespace esib
