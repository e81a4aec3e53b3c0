// The one kernel that is written by hand: what its two versions and sorting.py agree on.
//
// It does not depend on the program. Generated code turns each scalar of a key into a word that
// rises with it, and each text into a pointer and a length. Equal keys keep their order, so there
// is one right answer, whatever the device and its threads.
#pragma once
#include "kernel.hpp"

namespace snesl::sorting {

enum class Goal : i64 {
  sort,   // The numbers themselves, in order.
  order,  // Where to find each key, in order.
  top,    // The same, but only so many at the end need be right.
  group,  // The number of each key among the distinct ones, and where each of those comes first.
};
enum class Number : i64 { is_unsigned, is_signed, is_float };

// For each row, where its entries start.
struct Part {
  const u64* const* words;    // For text, these are pointers to its bytes.
  const i64* const* lengths;  // Null, unless it is text.
};

// A batch of rows. Their results lie one after another.
struct Job {
  Goal goal;
  Number number;  // What `sort` sorts, and its size, which is 4 or 8.
  i64 number_bytes;
  i64 rows, first, total;  // `first` is where the first row starts, as `ends` count.
  const i64 *ends, *wanted;
  void* results;
  i64* firsts;  // The second result of `group`.
  // For each row: where position 0 of each result would lie, and how many distinct keys it has.
  u64 *results_at, *firsts_at;
  i64* distinct;
  i64 has_long_rows;  // 0, for the back end's own use.
  i64 part_count;     // The parts follow.

  SNESL_INLINE const Part& part(i64 number) const {
    return reinterpret_cast<const Part*>(this + 1)[number];
  }
  SNESL_INLINE i64 start(i64 row) const { return row ? ends[row - 1] - first : 0; }
  SNESL_INLINE i64 end(i64 row) const { return ends[row] - first; }
  SNESL_INLINE void give_addresses(i64 row) const {
    results_at[row] = u64(results) - u64(first) * u64(goal == Goal::sort ? number_bytes : 8);
    if (goal == Goal::group) firsts_at[row] = u64(firsts) - u64(first) * 8;
  }
};

// A launch does one phase and asks for the next, or for none with 0. Phase 0 has no scratch yet.
struct Kernel {
  static constexpr int kPorts = 1, kMarks = 1;
  struct Fold {};
};
SNESL_INLINE const Job& job_of(const Launch<Kernel>& launch) {
  return *launch.ports[0].data<const Job>();
}
SNESL_INLINE i64 phase_of(const Launch<Kernel>& launch) { return launch.ports[0].limit; }
SNESL_INLINE u64* scratch_of(const Launch<Kernel>& launch) {
  return reinterpret_cast<u64*>(launch.ports[0].watermark);
}
SNESL_INLINE void ask_for(const Launch<Kernel>& launch, i64 phase, i64 scratch_bytes) {
  *launch.state = {{0, 0}, phase, {{scratch_bytes}}, {}};
}

// A text is a string of words. Each has seven bytes, and then how many there are, or kMoreText.
constexpr i64 kTextBytes = 7, kMoreText = 8;

SNESL_INLINE u64 text_word(const u8* bytes, i64 length) {
  u64 word = 0;
#if defined(__CUDACC__) || defined(__SANITIZE_ADDRESS__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
  for (i64 i = 0; i < least(length, kTextBytes); i++) word |= u64(bytes[i]) << (56 - 8 * i);
#else
  if (length <= 0) return 0;
  // The lengths of words are too irregular for a branch. So it reads past the end of the text,
  // but never past the end of its page. AddressSanitizer would object, and gets the loop above.
  if (__builtin_expect(u64(bytes) % 4096 <= 4096 - 8, 1)) __builtin_memcpy(&word, bytes, 8);
  else __builtin_memcpy(&word, bytes, least(length, 8));
  word = __builtin_bswap64(word) & ~(~0ull >> 8 * least(length, kTextBytes));
#endif
  return word | u64(least(length, kMoreText));
}

// One word of the keys.
struct Depth { i64 part, offset; };

// One part of the keys of one row.
struct Column {
  const u64* words;
  const i64* lengths;
  SNESL_INLINE u64 word(i64 i, i64 offset) const {
    if (!lengths) return words[i];
    return text_word(reinterpret_cast<const u8*>(words[i]) + offset, lengths[i] - offset);
  }
  SNESL_INLINE bool goes_on(u64 word) const { return lengths && u8(word) == kMoreText; }
  SNESL_INLINE Depth after(Depth depth, u64 word) const {
    return goes_on(word) ? Depth{depth.part, depth.offset + kTextBytes} : Depth{depth.part + 1, 0};
  }
};

struct Keys {
  const Job& job;
  i64 row;
  SNESL_INLINE Column column(i64 part) const {
    const Part& own = job.part(part);
    return {own.words[row], own.lengths ? own.lengths[row] : nullptr};
  }
  SNESL_INLINE bool has(Depth depth) const { return depth.part < job.part_count; }
  // Below, at or above 0, as key i comes before, with or after key j. They agree up to `depth`.
  SNESL_INLINE int compare(i64 i, i64 j, Depth depth) const {
    while (has(depth)) {
      const Column own = column(depth.part);
      const u64 a = own.word(i, depth.offset), b = own.word(j, depth.offset);
      if (a != b) return a < b ? -1 : 1;
      depth = own.after(depth, a);
    }
    return 0;
  }
};

}  // namespace snesl::sorting
