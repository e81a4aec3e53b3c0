// Tiles of short rows. A loop for each row would be scalar, and its exit hard to predict. Instead
// they go a block of rows at a time: the rows' values are spread over their elements, the elements
// are evaluated as one run, and the rows are folded in masked lanes.
#pragma once
#include "elements.hpp"
#include "row_folds.hpp"

namespace snesl::cpu {

#ifdef SNESL_TINY_TILES
constexpr int kRowLanes = 2, kBlockRows = 2;
#else
constexpr int kRowLanes = 8, kBlockRows = 128;
#endif

template <class K> constexpr bool kFolds = K::kReduces || K::kScans;
template <class K> constexpr bool kHasManyRows = K::kShape != Shape::flat && !K::kHasOneRow;
template <class K> constexpr bool kIgnoresRows = K::kRowless && !K::kEdges && !kFolds<K>;

// A second copy of the element's code takes time to compile, and gains little where that is long
// and scalar. Rows of one length are predicted well, so they are not worth spreading.
template <class K> constexpr bool flattens_short_rows() {
  if (!kHasManyRows<K> || kIgnoresRows<K>) return false;
  // An operator of the program's own is also tried on pairs that it should not join.
  const bool is_wide = sizeof(typename K::template Partials<kTile<K>>) > 1 << 19;
  if (K::kReduces && !K::kPrimitives && (K::kBranches || K::kCost > 96 || is_wide)) return false;
  const bool is_harmless = !K::kBranches && !K::kUsesAddresses && K::kDeposits == 0;
  if (K::kEdges && (!is_harmless || K::kProves || K::kCost > 64)) return false;
  const bool is_light = K::kCost <= 32 && !K::kMayRunLong && K::kDeposits == 0;
  if (K::kRowless) return kVectorises<K> || is_light;
  const bool is_dense = !K::kBranches && K::kCost <= 256 && K::kDeposits == 0;
  return K::kShape == Shape::ends && sizeof(typename K::Row) * kTile<K> <= 1 << 20 &&
         (is_light || is_dense);
}

// On average, in a tile. A row on its own has a scalar remainder, which is longest in lanes. Scalar
// code has only the exits of its loops to save.
template <class K> constexpr i64 longest_short_row() {
  if (!kVectorises<K>) return 8;
  if (K::kReduces && !K::kPrimitives) return 48;
  if (kHasStrips<K> && !K::kRowless) return 32;
  if (K::kRowless) return kInLanes<K> ? 256 : 96;
  return K::kCost > 16 ? 96 : 24;
}

template <class K> SNESL_INLINE bool has_short_rows(Point first, Point last) {
  const i64 elements = last.position - first.position;
  return elements > 0 && elements < (last.row - first.row) * longest_short_row<K>();
}

template <bool kInVectors, class F> SNESL_INLINE void for_each_slot(i64 count, F f) {
  if constexpr (kInVectors) {
    SNESL_VECTOR_LOOP
    for (i64 slot = 0; slot < count; slot++) f(slot);
  } else {
    for (i64 slot = 0; slot < count; slot++) {
      SNESL_KEEP_SCALAR(slot);
      f(slot);
    }
  }
}

// Neighbouring rows. Only the tile's last is open, and it ends where the tile does.
struct Block {
  i64 row, position;
  int count;
  i64 bounds[kBlockRows + 1 + kMostRowLanes];  // From `position`. Empty rows follow the last.

  template <class R> SNESL_INLINE void take(R rows, Point first, Point last) {
    row = first.row, position = first.position;
    const int closed = least(last.row - row, kBlockRows);
    count = closed + (closed < kBlockRows);
    bounds[0] = 0;
    for_each_slot<true>(closed, [&](i64 i) SNESL_LAMBDA {
      bounds[i + 1] = rows.end(row + i) - position;
    });
    if (closed < count) bounds[count] = last.position - position;
    const i64 end = bounds[count];
    for (int i = 1; i <= kMostRowLanes; i++) bounds[count + i] = end;
  }
  SNESL_INLINE i64 elements() const { return bounds[count]; }
};

// For each element, its row's values and start. A row writes whole lanes, and the next overwrites
// what it has written too much.
template <class K> struct Spread {
  typename K::template RowsByField<kTile<K> + kRowLanes> values;
  i64 starts[K::kRanks ? kTile<K> + kRowLanes : 1];

  // Gives the number of elements before the first row that fails.
  SNESL_INLINE i64 fill(const typename K::Env& env, const Block& block, i64 first_start) {
    int filled[kBlockRows], count = 0;
    for_each_slot<false>(block.count, [&](i64 i) SNESL_LAMBDA {
      filled[count] = i;
      count += block.bounds[i + 1] > block.bounds[i];
    });
    for (int k = 0; k < count; k++) {
      const i64 i = filled[k], from = block.bounds[i];
      typename K::Row row = K::row(env, block.row + i, block.position + from);
      if (!row.ok) return from;
      put(from, block.bounds[i + 1], row, i ? block.position + from : first_start);
    }
    return block.elements();
  }

  SNESL_INLINE void put(i64 from, i64 to, const typename K::Row& row, i64 start) {
    do {
      SNESL_KEEP_SCALAR(from);
      SNESL_VECTOR_LOOP
      for (int lane = 0; lane < kRowLanes; lane++) {
        values.put(from + lane, row);
        if constexpr (K::kRanks) starts[from + lane] = start;
      }
    } while ((from += kRowLanes) < to);
  }
};

// Calls `take(i, is_first, is_last)` for the first `count` elements of a block. An edge is taken as
// if it were none and then again, which is harmless where only ports are used.
template <class K, class F>
SNESL_INLINE void for_each_element(RowsOf<K> rows, const Block& block, i64 count, F take) {
  for_each_slot<!K::kBranches>(count - 2 * K::kEdges, [&](i64 i) SNESL_LAMBDA {
    take(i + K::kEdges, false, false);
  });
  for (i64 i = 0; K::kEdges && block.bounds[i] < count; i++) {
    const i64 from = block.bounds[i], last = block.bounds[i + 1] - 1, r = block.row + i;
    if (last < from) continue;
    const bool starts = i > 0 || block.position == rows.start(r);
    const bool ends = rows.is_last(r, block.position + last);
    take(from, starts, ends && from == last);
    take(last, starts && from == last, ends);
  }
}

// Puts each element's part of the fold in `parts`. The stage starts at `base`. False if a row
// failed.
template <class K, class Stage, class Parts>
SNESL_INLINE bool evaluate_block(const typename K::Env& env, RowsOf<K> rows, const Block& block,
                                 Stage& stage, i64 base, Parts& parts) {
  const i64 from = block.position, count = block.elements(), slot = from - base;
  if (count == 0) return true;
  if constexpr (K::kRowless) {
    typename K::Row row = K::row(env, block.row, from);
    if (!row.ok) return false;
    if constexpr (K::kProves) {
      if (K::passes(env, row, {from, from + count - 1}, {})) {
        for_each_slot<true>(count, [&](i64 i) SNESL_LAMBDA {
          parts.put(i, evaluate<K, false>(env, row, from + i, 0, false, false, stage, slot + i));
        });
        return true;
      }
    }
    for_each_element<K>(rows, block, count, [&](i64 i, bool is_first, bool is_last) SNESL_LAMBDA {
      parts.put(i, evaluate<K, true>(env, row, from + i, 0, is_first, is_last, stage, slot + i));
    });
    return true;
  } else {
    alignas(64) Spread<K> spread;
    const i64 ready = spread.fill(env, block, rows.start(block.row));
    for_each_element<K>(rows, block, ready, [&](i64 i, bool is_first, bool is_last) SNESL_LAMBDA {
      const i64 rank = K::kRanks ? from + i - spread.starts[i] : 0;
      typename K::Row row = spread.values.get(i);
      parts.put(i, evaluate<K, true>(env, row, from + i, rank, is_first, is_last, stage, slot + i));
    });
    return ready == count;
  }
}

template <class K> struct BlockFolds {
  alignas(64) typename K::template Partials<kTile<K> + kMostRowLanes> parts;
  alignas(64) typename K::template Partials<kBlockRows + kMostRowLanes> folds;

  SNESL_INLINE void fold(const typename K::Env& env, const Block& block) {
    if constexpr (K::kPrimitives) {
      K::primitives(folds, parts, [&](auto by, auto* out, const auto* in) SNESL_LAMBDA {
        fold_rows<decltype(by)>(out, in, block.bounds, block.count);
      });
    } else {
      join_neighbours(env, block);
      for_each_slot<false>(block.count, [&](i64 row) SNESL_LAMBDA {
        const i64 from = block.bounds[row], to = block.bounds[row + 1];
        typename K::Partial total = parts.get(from < to ? from : block.elements());
        for (i64 i = from + kRowLanes; i < to; i += kRowLanes)
          total = K::join_one(env, total, parts.get(i));
        folds.put(row, total);
      });
    }
  }

  // Each part becomes the fold of up to kRowLanes elements of its row from there on, in order. The
  // steps double in length, and each is one vector loop over all the rows.
  SNESL_INLINE void join_neighbours(const typename K::Env& env, const Block& block) {
    const i64 count = block.elements();
    i32 left[kTile<K> + kRowLanes];  // How many elements the row has from there on.
    for_each_slot<false>(block.count, [&](i64 row) SNESL_LAMBDA {
      i64 i = block.bounds[row];
      const i64 to = block.bounds[row + 1];
      do {
        SNESL_KEEP_SCALAR(i);
        SNESL_VECTOR_LOOP
        SNESL_NO_UNROLLING
        for (int lane = 0; lane < kRowLanes; lane++) left[i + lane] = i32(to - i) - lane;
      } while ((i += kRowLanes) < to);
    });
    for (int lane = 0; lane < kRowLanes; lane++) parts.put(count + lane, K::none());
    for (i32 step = 1; step < kRowLanes; step = opaque(2 * step))
      for_each_slot<true>(count, [&](i64 i) SNESL_LAMBDA {
        typename K::Partial own = parts.get(i), both = K::join(env, own, parts.get(i + step));
        parts.put(i, K::choose(left[i] > step, both, own));
      });
  }

  SNESL_INLINE typename K::Fold of_row(i64 i) const { return K::widen(folds.get(i)); }
};

}  // namespace snesl::cpu
