// What generated strips are made of; snesl/strips says what they are. A functor that has them adds:
//
//   kStrip                     the lanes of a block
//   kSlides                    several trips of a loop share their loads
//   kHasLongFolds              it stops at a cancel, and so does the plain code between its strips
//   i64 strips(env, row, position, rank, count, sink)
//                              takes up to `count` lanes, at least kStrip, and gives the number
//                              that it got through, perhaps 0. It reports no failure
//   sink(lane, offset, is_new, item)
//                              gets each element. The last block may go back over some
#pragma once
#include "../common/scalar.hpp"
#include "hints.hpp"
#include "threads.hpp"

namespace snesl::cpu {

template <class K, class = void> constexpr bool kHasStrips = false;
template <class K> constexpr bool kHasStrips<K, decltype(void(K::kStrip))> = true;

#ifdef SNESL_TINY_TILES
constexpr int strip_width(int) { return 2; }
constexpr i64 kStretch = 128;
#else
constexpr int strip_width(int lanes) { return lanes; }
constexpr i64 kStretch = 256;
#endif

// After many tests of unknown odds, g++ would take a strip for cold code, and not vectorise it.
SNESL_INLINE bool rarely(bool test) { return __builtin_expect_with_probability(test, 0, 0.9999); }

// As `is_cancelled`. Across an atomic load, g++ would keep nothing in registers. The
// instruction is the same, but ThreadSanitizer must be told so.
SNESL_INLINE bool is_called_off(const volatile Context* context) {
#ifdef __SANITIZE_THREAD__
  return __atomic_load_n(&context->cancelled, __ATOMIC_RELAXED);
#else
  return rarely(context->cancelled);
#endif
}

// A sum of a few small multiples of such numbers does not wrap.
SNESL_INLINE bool is_small(i64 x) { return (u64(x) + (1ull << 50)) >> 51 == 0; }

// For how many lanes x + kStep * (lane / kGroup) is negative, and for how many its sign stays.
template <i64 kStep, int kGroup = 1> SNESL_INLINE i64 negative_lanes(i64 x) {
  if constexpr (kStep > 0) return x < 0 ? (i64(u64(~x) / kStep) + 1) * kGroup : 0;
  else return x < 0 ? kNever : 0;
}
template <i64 kStep> SNESL_INLINE i64 steady_lanes(i64 x) {
  return x < 0 ? negative_lanes<kStep>(x) : negative_lanes<-kStep>(~x);
}

// The middle of enough zeros for any tile's loads. Their pages are never written, and so shared.
inline u64 zero_words[2 * 4 * (kLongestPartial + 64)];
SNESL_INLINE u64 zeros() { return reinterpret_cast<u64>(zero_words) + sizeof zero_words / 2; }

// Where g++ sees how an address was worked out, it may lose sight of the even steps from there.
template <class T> SNESL_INLINE T opaque(T x) {
  asm("" : "+r"(x));
  return x;
}

// One vector of lanes stands for all, so that the compiler sees which of their loads are the same.
template <int kStrip, int kApart, class F> SNESL_INLINE void for_lanes_apart(F body) {
  constexpr int kFirst = kApart < kStrip ? kApart : kStrip;
  SNESL_VECTOR_LOOP
  SNESL_NO_UNROLLING
  for (i64 lane = 0; lane < kFirst; lane++) {
#pragma GCC unroll 16
    for (i64 copy = 0; copy < kStrip / kFirst; copy++) body(lane + copy * kFirst);
  }
}

template <class Mask, class T> SNESL_INLINE T by_mask(Mask mask, T a, T b) {
  using Bits = detail::Bits<T>;
  return bit_cast<T>(Bits((detail::bits(a) & Bits(mask)) | (detail::bits(b) & Bits(~mask))));
}

template <class T, int N> struct Lanes {
  alignas(64) T n[N];
};

template <class Mask> constexpr Lanes<Mask, 128> kOdd = [] {
  Lanes<Mask, 128> masks{};
  for (int lane = 1; lane < 128; lane += 2) masks.n[lane] = -1;
  return masks;
}();

template <class T, int N, class Even, class Odd>
SNESL_INLINE Lanes<T, N> interleaved(Even even, Odd odd) {
  Lanes<T, N> both;
  SNESL_VECTOR_LOOP
  SNESL_NO_UNROLLING
  for (i64 i = 0; i < N / 2; i++) {
    both.n[2 * i] = even(i);
    both.n[2 * i + 1] = odd(i);
  }
  return both;
}

// Plain loads, put together in registers. The gather instructions are slower on most processors.
template <class T, class Index, int N>
SNESL_INLINE void gather(T (&out)[N], const Index (&at)[N], u64 address) {
  const T* from = reinterpret_cast<const T*>(address);
  const detail::Bits<Index>* i = reinterpret_cast<const detail::Bits<Index>*>(at);
  asm("" : "+r"(i) : "m"(at));  // Or each index is picked out of a vector, which takes longer.
  if constexpr (N % 8 == 0 && sizeof(T) == 4) {
    typedef T Eight __attribute__((vector_size(32), may_alias));
    for (int lane = 0; lane < N; lane += 8, i += 8)
      *reinterpret_cast<Eight*>(out + lane) = Eight{from[i[0]], from[i[1]], from[i[2]], from[i[3]],
                                                    from[i[4]], from[i[5]], from[i[6]], from[i[7]]};
  } else if constexpr (N % 4 == 0 && sizeof(T) == 8) {
    typedef T Four __attribute__((vector_size(32), may_alias));
    for (int lane = 0; lane < N; lane += 4, i += 4)
      *reinterpret_cast<Four*>(out + lane) = Four{from[i[0]], from[i[1]], from[i[2]], from[i[3]]};
  } else {
    for (int lane = 0; lane < N; lane++) out[lane] = from[i[lane]];
  }
}

// Finds an index that is safe to read, and gives it to the lanes that have -1.
template <class Index, int N> SNESL_FUNCTION Index fill_idle_lanes(Index (&at)[N]) {
  Index safe = -1;
  for (Index each : at) safe = each > safe ? each : safe;
  for (Index& each : at) each = each < 0 ? safe : each;
  return safe;
}

// The lanes that read nothing have the index `idle`, which is -1 until any has read something.
template <class T, class Index, int N>
SNESL_INLINE void gather(T (&out)[N], Index (&at)[N], u64 address, Index& idle) {
  if (__builtin_expect(idle >= 0, 1) || (idle = fill_idle_lanes(at)) >= 0) gather(out, at, address);
  else __builtin_memset(out, 0, sizeof out);
}

// A lane counts its trips in a mask's type, which may have 32 bits.
constexpr i64 kMostCounted = 0x7fffffff;

// Whether so few lanes have been at work, for so long, that plain code would be faster.
template <int kStrip> SNESL_INLINE bool is_too_idle(i64& idle, i64 active) {
  idle += kStrip / 6 - active;
  return idle > 64 * kStrip;
}

// Sums of f32 go into this after each stretch of a long loop, and come back after the last.
template <int kStrip> struct LongSum {
  f64 totals[kStrip];
  SNESL_INLINE void take(f32 (&sums)[kStrip], i64 done, i64 trips) {
    if (trips <= kStretch) return;
    if (done == kStretch) __builtin_memset(totals, 0, sizeof totals);
    for (int lane = 0; lane < kStrip; lane++) {
      totals[lane] += sums[lane];
      sums[lane] = detail::or_zero(done == trips, f32(totals[lane]));
    }
  }
};

}  // namespace snesl::cpu
