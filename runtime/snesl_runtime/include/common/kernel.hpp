// What generated kernels, the skeletons of both back ends and the scheduler agree on.
//
// A kernel walks the merge path of a descriptor: each step takes an element or closes a row. Rows
// and positions count from the start of the stream, and a port's address is that of position 0, so
// generated code never sees a chunk. A skeleton runs a generated struct K, which provides:
//
//   kShape, kPorts, kMarks     the descriptor's form, and the sizes of Launch and State
//   Env setup(launch)          addresses and uniform values; cheap, and cannot fail
//   Row row(env, r, position)  a row's values. Call it only for a row with an element at
//                              `position`, and skip those elements if `ok` is false
//   Item element(env, row, position, rank, is_first, is_last)
//                              pure, but for `fail`. The two flags matter only if kEdges. If
//                              kMayRunLong it may update a table, so call it just once
//   passes(env, row, positions, ranks)              if kProves: whether `element<false>`, which has
//                              no checks, will do for these elements
//   gathered_address(env, position), gathered_bytes(env)     if kGathers: where an element loads
//                              from a vector, at an index that may be wild; and that vector's size
//   store(env, position, item) the outputs that need nothing from other elements
//
//   Partial none(), part(item), join(env, a, b)     all folds, over up to kLongestPartial elements
//   Partial join_one(env, a, b)                     `join`, for code outside vector loops
//   Fold widen(partial), combine(env, a, b)         the same, over any number
//   choose(is_a, a, b)         one of two Partials, or if kScans Folds, with no branch
//   primitives(out, in, f)     if kPrimitives, and not kHasOneRow: for each field of two Partials,
//                              calls f(its operator, out's array, in's)
//   store_folds(env, r, fold)                       at a row's end, if kReduces
//
//   Counts counts(item)        what an element adds to the counters, which never restart. The first
//                              kFlags of the kCounters add 0 or 1
//   set_flags(item, is_set)    gives each flag c of the item the value is_set(c)
//   emit(env, position, item, before, after, counts)
//                              if kScans or kCounters: compactions, scans and offsets, from the
//                              row's fold before and after the element, and the counts before it.
//                              `emit<c>` writes only what goes by flag c, and takes it to be set
//   compactions(env, staged, f)                     calls f(out, in, flag) for each compaction of
//                              plain values, which `emit<c>` leaves out
//   emitted(env, f)            calls f(out, flag) for each output of `emit`
//   inputs(env, f)             calls f(in) for each input that goes by element
//   input_limit(launch)        if kOnlyCompacts: `element_limit`, had the outputs any room
//   stored_flags(env)          if kPacksByStoredFlag: an input of flags. An element without its
//                              flag adds nothing to any counter, and need not be evaluated
//   store_counts(env, r, counts)                    at a row's end, if kTallies
//
//   deposits(f)                calls f(D()) for each of the kDeposits updates of a table. A
//                              skeleton must make each once for each element, in any order:
//     Table<Entry> D::table(env, item), D::index(env, item), Entry D::value(env, item)
//                              what goes where. An index outside the table is dropped
//     Entry D::none(), D::is_none(a), D::add(env, a&, b)     the fold; `add` is false if it failed
//     D::add_by_column<Atomic>(a&, b)               the same, if D::kIsPrimitive
//     D::kIsUniform, kHasCopies, kIsCount           one table; it may have a pitch; it adds 0 or 1
//     D::kComputesIndex      `index` is arithmetic, which is worth a vector loop of its own
//
//   Partials<N>, Staged<N>     arrays, by field, of Partial and of what `emit` and the deposits
//                              need of an Item.
//   RowsByField<N>             the same of Row, if the shape is `ends` and not kRowless
//
// Folds must be joined in order unless kCommutes. A check that fails calls the back end's `fail`
// and returns zeros; the launch runs on harmlessly, and the scheduler discards its outputs.
#pragma once
#include "base.hpp"

namespace snesl {

constexpr i64 kNever = 0x7fffffffffffffff;
constexpr i64 kLongestPartial = 1 << 15;

SNESL_INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }
SNESL_INLINE i64 greatest(i64 a, i64 b) { return a > b ? a : b; }

// A flag as a term of a sum. Given its distance from a zero that it cannot see, g++ adds up a
// vector of bytes in one instruction, and does not widen each.
#ifdef __CUDACC__
SNESL_INLINE i32 counted_as_byte(u8 flag) { return flag; }
#else
inline u8 unseen_zero = 0;
SNESL_INLINE i32 counted_as_byte(u8 flag) { return __builtin_abs(i32(flag) - i32(unseen_zero)); }
#endif

// One for each call of a program, zeroed at its start.
struct Context {
  i64 site;  // Of the failed check at the least position; 0 while none has failed.
  i64 values[3];
  i64 position;
  i64 lock;
  i64 cancelled;
  i64 device;  // For the back end's own use.
};

struct Port {
  i64 address;
  i64 limit;  // An input has entries, and an output has room, below this position.
  i64 watermark;
  template <class T> SNESL_INLINE T* data() const { return reinterpret_cast<T*>(address); }
};

// A descriptor as far as it is known.
struct Ends {
  const i64* ends;
  i64 closed;
  i64 watermark;
  SNESL_INLINE i64 start(i64 row) const { return row ? ends[row - 1] : 0; }
  // The row's end, or a lower bound on it while the row is open.
  SNESL_INLINE i64 bound(i64 row) const {
    return row < closed ? ends[row] : greatest(watermark, start(row));
  }
};
SNESL_INLINE Ends ends_of(const Port& port) {
  return {port.data<const i64>(), port.limit, port.watermark};
}

// Of `reduce_by_index`. With a pitch, each worker has a copy, that many entries apart.
template <class Entry> struct Table {
  Entry* entries;
  i64 size, pitch;
  SNESL_INLINE bool operator==(Table other) const {
    return entries == other.entries && size == other.size;
  }
};
constexpr int kSpareEntries = 8;  // After each copy, at least. Nothing reads them.

// Holds every value that an i64 expression takes; see ranges.hpp.
struct Range { i64 low, high; };

enum class Shape { flat, constant, ends };

// What `emit` writes, if not the outputs of one flag.
constexpr int kEverything = -1, kUnflagged = -2;

struct Point { i64 row, position; };

template <int N> struct Words { i64 n[N ? N : 1]; };

// Lives on the device from one launch of a step to the next, and starts as zeros.
template <class K> struct State {
  Point at;
  i64 more;                // The last window was cut short by its size alone.
  Words<K::kMarks> marks;  // Counters, then pull positions, then watermarks.
  typename K::Fold carry;  // Of the open row; meaningless while the position is 0.
};

template <class K> struct Launch {
  Context* context;
  State<K>* state;
  void* scratch;      // For the back end's own use.
  i64 row_limit;      // Rows below this have their inputs,
  i64 row_room;       // and those below this have room for their outputs.
  i64 element_limit;  // Likewise both, for elements.
  i64 ahead_limit;    // The limit of the inputs that are also read one entry ahead.
  i64 window;         // The most steps in one window.
  Port ports[K::kPorts];
};

// What most kernels leave as it is.
struct KernelDefaults {
  static constexpr int kMarks = 0, kCounters = 0, kFlags = 0, kPulls = 0, kFirstPull = 0;
  static constexpr int kDeposits = 0;
  static constexpr unsigned kEmitting = 0;  // Bit c: `emit<c>` stores something.
  static constexpr bool kReduces = false, kScans = false, kCommutes = true, kTallies = false;
  static constexpr bool kEdges = false, kAhead = false, kStarted = false;
  static constexpr bool kEmitsAlways = false;  // `emit` stores something for every element.
  static constexpr bool kBranches = false;     // It has checks, guarded loads or open loops.
  static constexpr bool kMayRunLong = false;   // It has a loop of any length.
  static constexpr bool kDecides = false;      // Of one row, `is_decided(fold)` can tell early.
  static constexpr bool kProves = false;
  static constexpr bool kHasCopies = false;    // It has deposits, and all may have a pitch.
  static constexpr bool kComputesIndices = false;  // Some `D::index` is more than a field.
  static constexpr bool kRowless = false;      // But for edges, no element depends on its row.
  static constexpr bool kRanks = false;        // An element depends on its rank.
  static constexpr bool kHasOneRow = false;
  static constexpr bool kGathers = false;
  static constexpr bool kUsesAddresses = false;  // An element reads or writes a vector's storage.
  static constexpr bool kOnlyCompacts = false;  // Some outputs are compacted, the rest by row.
  static constexpr bool kPacksByStoredFlag = false;
  static constexpr bool kPrimitives = true;    // Every fold's operator is a primitive,
  static constexpr bool kWholeNumbers = true;  // and one on integers.
  static constexpr int kInputBytes = 0;  // That one element reads from its ports.
  static constexpr int kCost = 1;  // Of one element, roughly in additions.
  static constexpr int kElementCost = 0;  // That of `element` alone.

  struct Partial {};
  struct Fold {};
  template <int N> struct Partials {
    SNESL_INLINE Partial get(int) const { return {}; }
    SNESL_INLINE void put(int, Partial) {}
  };
  static SNESL_INLINE Partial none() { return {}; }
  static SNESL_INLINE Fold widen(Partial) { return {}; }
  template <class Item> static SNESL_INLINE Partial part(const Item&) { return {}; }
  static SNESL_INLINE Partial choose(bool, Partial, Partial) { return {}; }
  template <class... A> static SNESL_INLINE void primitives(const A&...) {}
  template <class Env> static SNESL_INLINE Partial join(const Env&, Partial, Partial) { return {}; }
  template <class E> static SNESL_INLINE Partial join_one(const E&, Partial, Partial) { return {}; }
  template <class Env> static SNESL_INLINE Fold combine(const Env&, Fold, Fold) { return {}; }
  template <class Item> static SNESL_INLINE Words<0> counts(const Item&) { return {}; }
  template <class... A> static SNESL_INLINE void store(const A&...) {}
  template <class... A> static SNESL_INLINE void store_folds(const A&...) {}
  template <class... A> static SNESL_INLINE void store_counts(const A&...) {}
  template <int = kEverything, class... A> static SNESL_INLINE void emit(const A&...) {}
  template <class... A> static SNESL_INLINE void inputs(const A&...) {}
  template <class... A> static SNESL_INLINE void emitted(const A&...) {}
  template <class... A> static SNESL_INLINE void compactions(const A&...) {}
  template <class F> static SNESL_INLINE void deposits(F) {}
  template <class... A> static SNESL_INLINE void set_watermarks(const A&...) {}
};

template <class K> using Counts = Words<K::kCounters>;

template <int N> SNESL_INLINE Words<N> operator+(Words<N> a, const Words<N>& b) {
  for (int i = 0; i < N; i++) a.n[i] = i64(u64(a.n[i]) + u64(b.n[i]));
  return a;
}

}  // namespace snesl
