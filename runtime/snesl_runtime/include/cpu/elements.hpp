// The inner loops: the elements that one row has in one tile, in SIMD lanes.
//
// The order in which a fold is joined depends on positions alone, never on the machine or the
// threads, so a float sum has the same bits on every run.
#pragma once
#include "../common/ranges.hpp"
#include "../common/window.hpp"
#include "strips.hpp"
#include "threads.hpp"

namespace snesl::cpu {

template <class K> constexpr bool kOrdered = K::kScans || K::kCounters > 0;
template <class K> constexpr bool kStages = kOrdered<K> || K::kDeposits > 0;

// In steps of the merge path. What a kernel stages for one tile should stay in cache.
template <class K> constexpr i64 tile_size() {
#ifdef SNESL_TINY_TILES
  return 4;
#else
  i64 size = kLongestPartial / (kOrdered<K> ? 1 : 2);  // Those wait for each other, tile by tile.
  // What a tile's edge cuts off a row may be too short for a strip.
  while (size > (kHasStrips<K> ? 2048 : 64) && size * K::kCost > 1 << (kHasStrips<K> ? 22 : 19))
    size /= 2;
  if constexpr (kStages<K>)
    while (size > 64 && size / 64 * sizeof(typename K::template Staged<64>) > 1 << 17) size /= 2;
  return size;
#endif
}
template <class K> constexpr i64 kTile = tile_size<K>();

// Enough to hide the latency of a cheap operator. A costly body does that by itself.
#ifdef SNESL_TINY_TILES
template <class K> constexpr int kLanes = 2;
#else
template <class K> constexpr int kLanes = K::kCost > 16 ? 16 : 32;
#endif

struct NoStage {
  template <class Item> SNESL_INLINE void put(i64, const Item&) {}
};

// Part of a row: the elements from `from` up to `to`. `end` is kNever while the row is open.
struct Run {
  i64 start, from, to, end;
};

// Joins lanes by halving, which keeps each step one vector operation.
template <class K, int kCount, class Lanes>
SNESL_INLINE typename K::Partial join_lanes(const typename K::Env& env, const Lanes& lanes) {
  if constexpr (kCount == 1) {
    return lanes.get(0);
  } else {
    typename K::template Partials<kCount / 2> half;
    SNESL_VECTOR_LOOP
    SNESL_NO_UNROLLING
    for (int i = 0; i < kCount / 2; i++)
      half.put(i, K::join(env, lanes.get(i), lanes.get(i + kCount / 2)));
    return join_lanes<K, kCount / 2>(env, half);
  }
}

// A deposit is scalar work. Where little comes before it, staging its pairs would cost more than
// vectors save, so each goes to the worker's copy of the table at once.
template <class K> constexpr bool kDepositsAtOnce =
    K::kHasCopies && !K::kComputesIndices && !kOrdered<K> && !K::kMayRunLong &&
    (K::kElementCost <= 8 || (K::kBranches && !K::kProves));

template <class K>
constexpr bool kVectorises = (!K::kBranches || K::kProves) && !kDepositsAtOnce<K>;

// A fold that does not commute is scalar work too, and light elements are not worth staging for it.
template <class K>
constexpr bool kJoinsAtOnce = !K::kCommutes && !K::kProves && K::kElementCost <= 16;

// The compiler regroups a fold of whole numbers by itself, and one that does not commute must not
// be.
template <class K> constexpr bool kInLanes = K::kCommutes && !K::kWholeNumbers && kVectorises<K>;

// The elements of a run that the vector loop takes: no edges, nothing that could fail if a proof
// can show that, and whole vectors of lanes.
template <class K>
SNESL_INLINE Range vector_part(const typename K::Env& env, const typename K::Row& row, Run run) {
  Range part{run.from, run.to};
  if constexpr (K::kEdges)
    part = {run.from + (run.from == run.start), run.to - (run.to == run.end)};
  if constexpr (K::kProves) {
    // The second try leaves out the ends, where a stencil has its special cases.
    for (int tries = 0;; tries++, part = {part.low + kLanes<K> / 2, part.high - kLanes<K> / 2}) {
      if (tries == 2 || part.high - part.low < kLanes<K>) return {run.to, run.to};
      Range ranks{part.low - run.start, part.high - 1 - run.start};
      if (K::passes(env, row, {part.low, part.high - 1}, ranks)) break;
    }
  }
  if constexpr (kInLanes<K>) part.high -= u64(part.high - part.low) % kLanes<K>;
  return part.low < part.high ? part : Range{run.to, run.to};
}

template <class K, class F>
SNESL_INLINE typename K::Partial fold_vectors(const typename K::Env& env, Range part, F element) {
  if constexpr (kInLanes<K>) {
    typename K::template Partials<kLanes<K>> lanes;
    for (int lane = 0; lane < kLanes<K>; lane++) lanes.put(lane, K::none());
    for (i64 first = part.low; first < part.high; first += kLanes<K>) {
      SNESL_VECTOR_LOOP
      for (i64 lane = 0; lane < kLanes<K>; lane++)
        lanes.put(lane, K::join(env, lanes.get(lane), element(first + lane)));
    }
    return join_lanes<K, kLanes<K>>(env, lanes);
  } else if constexpr (!K::kCommutes) {
    // Only the joins need be in order, so the elements still go through a vector loop.
    constexpr i64 kAtOnce = 64;
    typename K::template Partials<kAtOnce> parts;
    typename K::Partial total = K::none();
    for (i64 first = part.low; first < part.high; first += kAtOnce) {
      const i64 count = least(part.high - first, kAtOnce);
      SNESL_VECTOR_LOOP
      for (i64 i = 0; i < count; i++) parts.put(i, element(first + i));
      for (i64 i = 0; i < count; i++) total = K::join_one(env, total, parts.get(i));
    }
    return total;
  } else {
    typename K::Partial total = K::none();
    SNESL_VECTOR_LOOP
    for (i64 position = part.low; position < part.high; position++)
      total = K::join(env, total, element(position));
    return total;
  }
}

// Evaluates an element, stores what can be stored, stages the rest, and gives its part of the fold.
template <class K, bool kChecked, class Stage>
SNESL_INLINE typename K::Partial evaluate(const typename K::Env& env, const typename K::Row& row,
                                          i64 position, i64 rank, bool is_first, bool is_last,
                                          Stage& stage, i64 slot) {
  auto item = K::template element<kChecked>(env, row, position, rank, is_first, is_last);
  K::store(env, position, item);
  stage.put(slot, item);
  return K::part(item);
}

// Strips take what they can. After each that stops short, `plainly(from, to)` takes more than the
// last time, so that trying costs little where they never get far.
template <class K, class Stage, class F>
SNESL_INLINE typename K::Partial run_strips(const typename K::Env& env, const typename K::Row& row,
                                            Run run, Stage& stage, i64 base, F plainly) {
  const i64 last = run.to - (K::kEdges && run.to == run.end);
  const bool has_block = last - run.from >= K::kStrip;
  typename K::template Partials<K::kStrip> lanes;
  if (has_block)
    for (int lane = 0; lane < K::kStrip; lane++) lanes.put(lane, K::none());
  for (i64 at = run.from, pause = 1; at < run.to;) {
    i64 done = 0;
    if (last - at < K::kStrip) {
      pause = run.to - at;
    } else if (!K::kEdges || at > run.start) {
      auto sink = [&](i64 lane, i64 offset, bool is_new, const auto& item) SNESL_LAMBDA {
        K::store(env, at + offset, item);
        stage.put(at + offset - base, item);
        lanes.put(lane, K::join(env, lanes.get(lane), K::choose(is_new, K::part(item), K::none())));
      };
      done = K::strips(env, row, at, at - run.start, last - at, sink);
    }
    if (done) {
      at += done, pause = 1;
    } else {
      const i64 stop = least(at + pause, run.to);
      plainly(at, stop);
      // An odd pause brings a strip that wants an even start to one.
      pause += stop - run.from < 4 ? 0 : (pause + 1) & ~1;
      at = stop;
    }
  }
  return has_block ? join_lanes<K, K::kStrip>(env, lanes) : K::none();
}

template <class K, class... Args> SNESL_REUSES_LOADS auto run_sliding_strips(Args&... args) {
  return run_strips<K>(args...);
}

// The stage starts at position `base`.
template <class K, class Stage>
SNESL_INLINE typename K::Partial run_elements(const typename K::Env& env,
                                              const typename K::Row& row, Run run, Stage& stage,
                                              i64 base) {
  auto in_vector = [&](i64 at) SNESL_LAMBDA {
    return evaluate<K, !K::kProves>(env, row, at, at - run.start, false, false, stage, at - base);
  };
  typename K::Partial total = K::none();
  auto one_by_one = [&](i64 at, i64 stop) SNESL_LAMBDA {
    for (; at < stop; at++) {
      SNESL_KEEP_SCALAR(at);
      if constexpr (kHasStrips<K>)
        if (K::kHasLongFolds && is_called_off(env.context)) return;
      auto part = evaluate<K, true>(env, row, at, at - run.start, at == run.start,
                                    at + 1 == run.end, stage, at - base);
      total = K::join_one(env, total, part);
    }
  };
  if constexpr (kHasStrips<K> && !kDepositsAtOnce<K>) {
    typename K::Partial in_strips;
    if constexpr (K::kSlides) in_strips = run_sliding_strips<K>(env, row, run, stage, base, one_by_one);
    else in_strips = run_strips<K>(env, row, run, stage, base, one_by_one);
    total = K::join(env, total, in_strips);
  } else if constexpr (!kVectorises<K> || kJoinsAtOnce<K>) {
    one_by_one(run.from, run.to);
  } else if constexpr (!K::kEdges && !K::kProves && !kInLanes<K>) {
    total = fold_vectors<K>(env, {run.from, run.to}, in_vector);
  } else {
    const Range part = vector_part<K>(env, row, run);
    // One copy of the scalar loop serves before the vectors and after them.
    for (i64 from = run.from, stop = part.low;; from = part.high, stop = run.to) {
      one_by_one(from, stop);
      if (stop == run.to) break;
      total = K::join(env, total, fold_vectors<K>(env, part, in_vector));
    }
  }
  return total;
}

}  // namespace snesl::cpu
