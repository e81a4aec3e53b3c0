// Takes a tile's rows and elements in order: row by row, or short ones in blocks.
#pragma once
#include "prefetch.hpp"
#include "short_rows.hpp"

namespace snesl::cpu {

// What a tile leaves of rows that cross its edges.
template <class K> struct Summary {
  typename K::Fold head;  // Of the first row that it closes.
  typename K::Fold tail;  // Of the row that it leaves open.
  i64 closed_row;         // That first row, or -1.
};

// Folds each row's run of elements in the tile, and stores the rows that lie wholly inside it.
template <class K, class F>
SNESL_INLINE Summary<K> walk_rows(const typename K::Env& env, RowsOf<K> rows, Point first,
                                  Point last, F fold_run) {
  Summary<K> summary{{}, {}, first.row < last.row ? first.row : -1};
  Run run{rows.start(first.row), first.position, 0, 0};
  for (i64 r = first.row;; r++) {
    bool closes = K::kShape != Shape::flat && r < last.row;
    run.to = closes ? rows.end(r) : last.position;
    if constexpr (K::kEdges) run.end = r < rows.closed ? rows.end(r) : kNever;
    typename K::Partial partial = fold_run(r, run);
    if (!closes) {
      summary.tail = K::widen(partial);
      return summary;
    }
    if (r == first.row) summary.head = K::widen(partial);
    else K::store_folds(env, r, K::widen(partial));
    run.start = run.from = run.to;
  }
}

// Calls `fold_run(row, run)` only for runs that have elements.
template <class K, class F>
SNESL_INLINE Summary<K> walk_filled_rows(const typename K::Env& env, RowsOf<K> rows, Point first,
                                         Point last, F fold_run) {
  if constexpr (kIgnoresRows<K>) first.row = last.row;
  return walk_rows<K>(env, rows, first, last, [&](i64 r, Run run) SNESL_LAMBDA {
    if (run.from == run.to) return K::none();
    typename K::Row row = K::row(env, r, run.from);
    return row.ok ? fold_run(row, run) : K::none();
  });
}

// The same for short rows, of which the tile closes at least one. The first is stored again once
// its carry is known.
template <class K, class Stage>
SNESL_INLINE Summary<K> walk_blocks(const typename K::Env& env, RowsOf<K> rows, Point first,
                                    Point last, Stage& stage) {
  Summary<K> summary{{}, K::widen(K::none()), first.row};
  Block block;
  for (Point at = first; at.row <= last.row;) {
    block.take(rows, at, last);
    const Point next{at.row + block.count, at.position + block.elements()};
    if constexpr (K::kShape == Shape::ends) prefetch(rows.ends, next.row, kBlockRows);
    prefetch_inputs<K>(env, next.position, least(block.elements(), kBlockRows * kRowLanes));
    if constexpr (K::kReduces) {
      BlockFolds<K> folds;
      if (!evaluate_block<K>(env, rows, block, stage, first.position, folds.parts)) return summary;
      folds.fold(env, block);
      for_each_slot<true>(least(block.count, last.row - at.row), [&](i64 i) SNESL_LAMBDA {
        K::store_folds(env, at.row + i, folds.of_row(i));
      });
      if (at.row == first.row) summary.head = folds.of_row(0);
      summary.tail = folds.of_row(block.count - 1);
    } else {
      NoStage parts;
      if (!evaluate_block<K>(env, rows, block, stage, first.position, parts)) return summary;
    }
    at = next;
  }
  if constexpr (K::kScans && !K::kReduces) {  // It needs only the fold of the open row.
    const i64 open = rows.start(last.row);
    for_each_slot<false>(last.position - open, [&](i64 i) SNESL_LAMBDA {
      auto part = K::part(stage.get(open - first.position + i));
      summary.tail = K::combine(env, summary.tail, K::widen(part));
    });
  }
  return summary;
}

template <class K, class Stage>
SNESL_INLINE Summary<K> walk_into(const typename K::Env& env, RowsOf<K> rows, Point first,
                                  Point last, Stage& stage) {
  if constexpr (flattens_short_rows<K>())
    if (has_short_rows<K>(first, last)) return walk_blocks<K>(env, rows, first, last, stage);
  return walk_filled_rows<K>(env, rows, first, last, [&](const auto& row, Run run) SNESL_LAMBDA {
    return run_prefetching<K>(env, row, run, stage, first.position);
  });
}

template <class K, class Stage>
SNESL_INLINE Summary<K> walk(const typename K::Env& env, RowsOf<K> rows, Point first, Point last,
                             Stage& stage, const Launch<K>& launch) {
  if constexpr (K::kGathers && !kVectorises<K> && !kHasStrips<K>) {
    GatheringAhead<K, Stage> ahead(env, stage, first.position,
                                   launch.element_limit - last.position);
    return walk_into<K>(env, rows, first, last, ahead);
  } else {
    return walk_into<K>(env, rows, first, last, stage);
  }
}

// A long chain of dependent steps leaves the processor idle, unless several vectors go through it
// side by side. g++ does that to a loop which also stores something narrower than its floats.
template <class K> struct Interleaving {
  static constexpr bool kPays = K::kCost >= 64 && K::kCost <= 512 && !K::kBranches && !K::kProves &&
                                !K::kReduces && !kHasManyRows<K> && !kHasStrips<K>;
  u8 narrow[kPays ? kTile<K> : 1];

  SNESL_INLINE void put(i64 slot, const typename K::Item&) {
    if constexpr (kPays) narrow[slot] = 0;
  }
  SNESL_INLINE void keep() const {
    if constexpr (kPays) asm volatile("" : : "m"(narrow));
  }
};

}  // namespace snesl::cpu
