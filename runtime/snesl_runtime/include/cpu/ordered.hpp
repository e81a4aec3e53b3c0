// The outputs that depend on earlier elements: compactions, scans and offsets. A tile evaluates its
// elements once, into a stage; when it knows what came before it, it writes them from there.
//
// Flags become bits, so counting is a popcount. Each flag's outputs are written in a pass of their
// own, in which no branch depends on the data.
#pragma once
#include "compress.hpp"
#include "prefetch.hpp"
#include "short_rows.hpp"

namespace snesl::cpu {

template <class K> using Stage = typename K::template Staged<(kTile<K> + 63) / 64 * 64>;

// Whether a tile is one run of elements, which need no proof and whose folds may be regrouped.
template <class K> constexpr bool kGoesByWords =
    K::kFlags > 0 && !K::kScans && K::kWholeNumbers && !K::kBranches && !K::kProves &&
    K::kDeposits == 0 && (!kHasManyRows<K> || kIgnoresRows<K>);

template <class K> struct Writer {
  static constexpr int kWords = kTile<K> / 64 + 1, kMasks = K::kFlags ? K::kFlags : 1;
  static constexpr i64 kSkipped = 512;  // Flags, between tests of whether any is set.
  using Env = typename K::Env;
  using Fold = typename K::Fold;

  // Whether no pass takes every element. Then the masks are all that is kept of the flags.
  static constexpr bool kIsSparse = !K::kScans && !K::kEmitsAlways && K::kFlags == K::kCounters;

  alignas(64) Stage<K> stage;
  i64 count;
  u64 masks[kMasks][kWords];
  u16 before[kMasks][kWords];
  Counts<K> total;

  // Once the stage has its elements.
  SNESL_INLINE void find_masks(i64 elements) {
    count = elements;
    for (int c = 0; c < K::kFlags; c++)
      total.n[c] = to_masks(stage.flags(c), count, masks[c], before[c]);
  }

  // In place of a stage, if none of these flags is set.
  SNESL_INLINE bool skips(const u8* flags, i64 elements) {
    u8 any = 0;
    for (i64 at = 0; at < elements && !any; at += kSkipped)
      for (i64 i = at; i < least(at + kSkipped, elements); i++) any |= flags[i];
    if (any) return false;
    count = elements, total = {};
    for (i64 word = 0; word <= count / 64; word++) masks[0][word] = before[0][word] = 0;
    return true;
  }

  // Fills the stage, and makes each mask while its flags are still in registers. Meanwhile it asks
  // for the inputs that lie `ahead`, since a thread's tiles are not neighbours.
  SNESL_INLINE typename K::Partial evaluate_words(const Env& env, const typename K::Row& row,
                                                  Run run, i64 ahead) {
    typename K::Partial folded = K::none();
    alignas(64) typename K::template Staged<64> recent;
    auto take = [&](i64 word, i64 i, bool is_first, bool is_last) SNESL_LAMBDA {
      const i64 at = run.from + word * 64 + i;
      auto item = K::element(env, row, at, at - run.start, is_first, is_last);
      K::store(env, at, item);
      recent.put(i, item);
      if constexpr (kIsSparse) stage.put_values(word * 64 + i, item);
      else stage.put(word * 64 + i, item);
      folded = K::join(env, folded, K::part(item));
    };
    Counts<K> set{};
    auto note = [&](i64 word) SNESL_LAMBDA {
      for (int c = 0; c < K::kFlags; c++) {
        before[c][word] = set.n[c];
        set.n[c] += __builtin_popcountll(masks[c][word] = bits_of(recent.flags(c)));
      }
    };
    count = run.to - run.from;
    const i64 plain = (run.to - (K::kEdges && run.to == run.end) - run.from) / 64;
    for (i64 word = 0, words = count / 64; word <= words; word++) {
      for (; word < plain && (word || !K::kEdges || run.from > run.start); note(word++)) {
        prefetch_inputs<K>(env, run.from + word * 64 + ahead, 64);
        for_each_slot<true>(64, [&](i64 i) SNESL_LAMBDA { take(word, i, false, false); });
      }
      for (int c = 0; c < K::kFlags; c++) __builtin_memset(recent.flags(c), 0, 64);
      for_each_slot<false>(least(count - word * 64, 64), [&](i64 i) SNESL_LAMBDA {
        const i64 at = run.from + word * 64 + i;
        take(word, i, at == run.start, at + 1 == run.end);
      });
      note(word);
    }
    total = set;
    return folded;
  }

  SNESL_INLINE void add_up_counters() {
    if constexpr (K::kCounters > K::kFlags) {
      Counts<K> sums{};
      for (i64 i = 0; i < count; i++) sums = sums + K::counts(stage.get(i));
      for (int c = K::kFlags; c < K::kCounters; c++) total.n[c] = sums.n[c];
    }
  }

  // The flags' counters before an element of the tile.
  SNESL_INLINE Counts<K> counts_at(u64 i, Counts<K> counts) const {
    for (int c = 0; c < K::kFlags; c++)
      counts.n[c] +=
          before[c][i / 64] + __builtin_popcountll(masks[c][i / 64] & ~(~0ull << i % 64));
    return counts;
  }

  SNESL_INLINE void write(const Env& env, RowsOf<K> rows, Point first, Point last, Fold fold,
                          Counts<K> counts) const {
    K::compactions(env, stage, [&](auto* out, const auto* in, int c) SNESL_LAMBDA {
      compress(out + counts.n[c], in, masks[c], total.n[c]);
    });
    if constexpr (K::kEmitsAlways) run_through<kUnflagged>(env, rows, first, last, fold, counts);
    emit_from<0>(env, rows, first, last, fold, counts);
    for (i64 row = first.row; K::kTallies && row < last.row; row++) {
      SNESL_KEEP_SCALAR(row);
      K::store_counts(env, row, counts_at(rows.end(row) - first.position, counts));
    }
  }

  template <int kFlag>
  SNESL_INLINE void emit_from(const Env& env, RowsOf<K> rows, Point first, Point last, Fold fold,
                              Counts<K> counts) const {
    if constexpr (kFlag < K::kFlags) {
      if constexpr (K::kEmitting >> kFlag & 1) {
        if constexpr (!K::kScans && K::kFlags == K::kCounters)
          visit<kFlag>(env, first.position, fold, counts);
        else run_through<kFlag>(env, rows, first, last, fold, counts);
      }
      emit_from<kFlag + 1>(env, rows, first, last, fold, counts);
    }
  }

  // Takes only the elements that have the flag.
  template <int kFlag>
  SNESL_INLINE void visit(const Env& env, i64 base, Fold fold, Counts<K> counts) const {
    u16 found[kTile<K> + kSparePositions];
    find_positions(found, masks[kFlag], total.n[kFlag]);
    for_each_slot<false>(total.n[kFlag], [&](i64 k) SNESL_LAMBDA {
      Counts<K> at = counts_at(found[k], counts);
      at.n[kFlag] = counts.n[kFlag] + k;
      typename K::Item item = stage.get(found[k]);
      K::set_flags(
          item, [&](int c) SNESL_LAMBDA { return masks[c][found[k] / 64] >> found[k] % 64 & 1; });
      K::template emit<kFlag>(env, base + found[k], item, fold, fold, at);
    });
  }

  // One past the last element that has the flag.
  SNESL_INLINE i64 reach_of(int flag) const {
    if (flag == kUnflagged) return count;
    for (i64 word = count / 64; word >= 0; word--)
      if (masks[flag][word]) return word * 64 + 64 - __builtin_clzll(masks[flag][word]);
    return 0;
  }

  // Every element writes. What one without the flag has written, the next that has it overwrites.
  template <int kFlag>
  SNESL_INLINE void run_through(const Env& env, RowsOf<K> rows, Point first, Point last, Fold fold,
                                Counts<K> counts) const {
    const i64 reach = reach_of(kFlag);
    auto take = [&](i64 i) SNESL_LAMBDA {
      typename K::Item item = stage.get(i);
      Fold before = fold;
      if constexpr (K::kScans) fold = K::combine(env, fold, K::widen(K::part(item)));
      K::template emit<kFlag>(env, first.position + i, item, before, fold, counts);
      counts = counts + K::counts(item);
    };
    if constexpr (K::kScans && K::kWholeNumbers && kHasManyRows<K>) {
      if (count < (last.row - first.row) * kRowLanes * 2) {
        bool restarts[kTile<K> + 1];
        __builtin_memset(restarts, 0, count + 1);
        for (i64 row = first.row; row < last.row; row++)
          restarts[rows.end(row) - first.position] = true;
        return for_each_slot<false>(reach, [&](i64 i) SNESL_LAMBDA {
          fold = K::choose(restarts[i], K::widen(K::none()), fold);
          take(i);
        });
      }
    }
    for (i64 row = K::kScans ? first.row : last.row, i = 0; i < reach; row++) {
      const i64 stop = row < last.row ? least(rows.end(row) - first.position, reach) : reach;
      for (; i < stop; i++) take(i);
      fold = K::widen(K::none());
    }
  }
};

}  // namespace snesl::cpu
