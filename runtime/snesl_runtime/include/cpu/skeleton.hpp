// Runs a generated struct K (see common/kernel.hpp) over one tile of a window's merge path. A row
// that crosses tiles leaves carries, which are joined in order.
//
// Here and in what this includes, a functor's Row, Item and folds are never declared const. If they
// were, g++ would keep them in memory.
#pragma once
#include "deposits.hpp"
#include "ordered.hpp"
#include "walks.hpp"

#include "../common/maths.hpp"
#include "../common/watermarks.hpp"

namespace snesl::cpu {

// The smallest that is worth handing out.
template <class K> constexpr i64 kLeastTile =
    K::kMayRunLong ? 1 : (kOrdered<K> ? 1 << 19 : 1 << 16) / K::kCost + 1;
// In additions: a small fraction of a second, after which the host can see a Ctrl-C.
template <class K> constexpr i64 kWorkInOneCall = kVectorises<K> ? 1ll << 32 : 1ll << 30;
constexpr i64 kWorkOfAWindow = 4096;

// What a launch knows of the room in its outputs: a compaction had enough to keep every element.
template <class K> struct Room {
  i64 entries;
  Counts<K> counts;  // As they were then.

  // While half of that is left, the launch may take as many more elements as it has dropped.
  SNESL_INLINE bool extend(Launch<K>& launch, const typename K::Env& env) const {
    i64 used = 0;
    K::emitted(env, [&](auto*, int c) SNESL_LAMBDA {
      used = greatest(used, launch.state->marks.n[c] - counts.n[c]);
    });
    const i64 limit = least(K::input_limit(launch), launch.state->at.position + entries - used);
    if (2 * used > entries || limit <= launch.element_limit) return false;
    launch.element_limit = limit;
    return true;
  }
};

template <class K> struct Job {
  const Launch<K>& launch;
  Window window;
  i64 tile_size, tiles;
  Room<K> room;
  Summary<K> summaries[K::kReduces && !kOrdered<K> ? kMostTiles : 1];
  alignas(64) i64 turn;  // The tile at whose start the two below stand.
  typename K::Fold carry;
  Counts<K> counts;
  Locks* locks;  // Of the tables that tiles share; null if they run one after another.

  SNESL_INLINE explicit Job(const Launch<K>& launch) : launch(launch), turn(0) {}

  SNESL_INLINE void pass(const typename K::Env& env, const Summary<K>& tile) {
    if (tile.closed_row >= 0)
      K::store_folds(env, tile.closed_row, K::combine(env, carry, tile.head));
    carry = tile.closed_row >= 0 ? tile.tail : K::combine(env, carry, tile.tail);
  }
};

// After a failure the stage has gaps, so it counts as empty.
template <class K>
SNESL_INLINE Summary<K> stage_tile(const typename K::Env& env, RowsOf<K> rows, Point first,
                                   Point last, Writer<K>& writer, const Job<K>& job) {
  if constexpr (K::kPacksByStoredFlag)
    if (writer.skips(K::stored_flags(env) + first.position, last.position - first.position))
      return {{}, {}, -1};
  Summary<K> summary;
  if constexpr (kGoesByWords<K>) {
    const i64 ahead = workers_of(job.launch.scratch) * job.tile_size;
    writer.find_masks(0);
    summary =
        walk_filled_rows<K>(env, rows, first, last, [&](const auto& row, Run run) SNESL_LAMBDA {
          return writer.evaluate_words(env, row, run, ahead);
        });
  } else {
    summary = walk<K>(env, rows, first, last, writer.stage, job.launch);
    writer.find_masks(has_failed(env.context) ? 0 : last.position - first.position);
  }
  writer.add_up_counters();
  return summary;
}

template <class K> SNESL_INLINE void write_in_turn(Job<K>& job, const typename K::Env& env,
                                                   RowsOf<K> rows, Point first, Point last,
                                                   const Writer<K>& writer,
                                                   const Summary<K>& summary, i64 tile) {
  wait_until([&] { return __atomic_load_n(&job.turn, __ATOMIC_ACQUIRE) == tile; });
  typename K::Fold carry = job.carry;
  const Counts<K> counts = job.counts;
  job.pass(env, summary);
  job.counts = counts + writer.total;
  __atomic_store_n(&job.turn, tile + 1, __ATOMIC_RELEASE);
  if (has_failed(env.context)) return;
  writer.write(env, rows, first, last, carry, counts);
  K::emitted(env, [&](auto* out, int c) SNESL_LAMBDA {
    if (c == kUnflagged)
      touch_ahead(out + first.position, out + last.position, out + job.launch.element_limit);
    else
      touch_ahead(out + counts.n[c], out + counts.n[c] + writer.total.n[c],
                  out + job.room.counts.n[c] + job.room.entries);
  });
}

template <class K> void run_tile(void* argument, i64 tile, i64 worker) {
  Job<K>& job = *static_cast<Job<K>*>(argument);
  const typename K::Env env = seated(K::setup(job.launch), job.launch.scratch, tile, worker);
  const RowsOf<K> rows = rows_of(job.launch, env);
  const Point first = rows.advance(job.window.first, job.window.last, tile * job.tile_size);
  const i64 steps = least(job.tile_size, job.window.steps() - tile * job.tile_size);
  const Point last = rows.advance(first, job.window.last, steps);
  auto deposit = [&](const auto& stage) SNESL_LAMBDA {
    if constexpr (K::kDeposits > 0)
      deposit_tile<K>(env, stage, last.position - first.position,
                      *static_cast<Workers*>(job.launch.scratch), job.locks, tile, worker);
  };
  if constexpr (kOrdered<K>) {
    Writer<K> writer;
    Summary<K> summary = stage_tile<K>(env, rows, first, last, writer, job);
    write_in_turn(job, env, rows, first, last, writer, summary, tile);
    deposit(writer.stage);
  } else if constexpr (K::kDeposits > 0) {
    if constexpr (kDepositsAtOnce<K>) {
      if (OwnCopies<K> copies{env, worker}; copies.suit()) {
        job.summaries[tile] = walk<K>(env, rows, first, last, copies, job.launch);
        return;
      }
    }
    alignas(64) Stage<K> stage;
    job.summaries[tile] = walk<K>(env, rows, first, last, stage, job.launch);
    deposit(stage);
  } else {
    Interleaving<K> stage;
    Summary<K> summary = walk<K>(env, rows, first, last, stage, job.launch);
    stage.keep();
    if constexpr (K::kReduces) job.summaries[tile] = summary;
  }
}

}  // namespace snesl::cpu
