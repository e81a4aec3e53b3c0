// The primitives for code that no vector loop runs. They give the same bits as the usual ones, which
// avoid branches at any price and, outside a vector loop, move floats through integer registers.
//
// A function takes them by declaring `namespace snesl = lone;`.
#pragma once
#include "scalar.hpp"

namespace lone {
using namespace ::snesl;

#if defined(__AVX__) && !defined(__CUDACC__)
#define SNESL_BITWISE(name, instruction)                               \
  template <class T> SNESL_INLINE T name(T a, T b) {                   \
    T result;                                                          \
    asm(instruction " %2, %1, %0" : "=x"(result) : "x"(a), "x"(b));    \
    return result;                                                     \
  }
SNESL_BITWISE(either, "vorps")
SNESL_BITWISE(differing, "vxorps")

template <class T> SNESL_INLINE T min(T a, T b) {
  using namespace detail;
  if constexpr (is_float<T>) return either(lesser(a, b), lesser(b, a));
  else return lesser(a, b);
}

template <class T> SNESL_INLINE T max(T a, T b) {
  using namespace detail;
  if constexpr (is_float<T>) {
    const T one = greater(a, b), other = greater(b, a);
    return either(one, other) - differing(one, other);
  } else {
    return greater(a, b);
  }
}

template <class T> SNESL_INLINE T select(bool condition, T a, T b) {
  if constexpr (detail::is_float<T>) {
    const T mask = bit_cast<T>(detail::mask<T>(condition));
    T result;
    if constexpr (detail::is_single<T>)
      asm("vblendvps %3, %2, %1, %0" : "=x"(result) : "x"(b), "x"(a), "x"(mask));
    else asm("vblendvpd %3, %2, %1, %0" : "=x"(result) : "x"(b), "x"(a), "x"(mask));
    return result;
  } else {
    return condition ? a : b;
  }
}

template <class T> SNESL_INLINE i64 to_i64(T x) {
  if constexpr (detail::is_float<T>)
    if (__builtin_expect(abs(x) < T(0x1p62), 1)) return i64(x);
  return snesl::to_i64(x);
}

template <class T> SNESL_INLINE i32 to_i32(T x) {
  if constexpr (detail::is_float<T>)
    if (__builtin_expect(abs(x) < T(0x1p30), 1)) return i32(x);
  return snesl::to_i32(x);
}
#endif

}  // namespace lone

// For a fold that keeps the best so far. An element rarely beats it, so a branch is predicted, and
// the next element need not wait for this one's comparison.
namespace picking {
using namespace ::lone;

template <class T> SNESL_INLINE T select(bool condition, T a, T b) { return condition ? a : b; }

}  // namespace picking
