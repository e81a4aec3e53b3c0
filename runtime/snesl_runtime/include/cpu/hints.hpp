// What the C++ compiler is told about loops.
#pragma once

// No output overlaps an input. `omp simd` would say so too, but g++ then keeps structs in memory.
#ifdef __clang__
#define SNESL_VECTOR_LOOP _Pragma("clang loop vectorize(assume_safety)")
#else
#define SNESL_VECTOR_LOOP _Pragma("GCC ivdep")
#endif
// Hides a short loop's counter, so that no time is spent on unrolling and vectorising it.
#define SNESL_KEEP_SCALAR(counter) asm("" : "+r"(counter))
// A loop over few lanes would be unrolled before the vectoriser saw it.
#define SNESL_NO_UNROLLING _Pragma("GCC unroll 1")
#define SNESL_LAMBDA __attribute__((always_inline))

// Tuned for Zen, g++ loads a vector again for each use rather than keep it in a register.
// It inlines into such a function only what is SNESL_INLINE or SNESL_LAMBDA.
#if defined(__x86_64__) && !defined(__clang__)
#define SNESL_REUSES_LOADS __attribute__((noinline, target("tune=skylake")))
#else
#define SNESL_REUSES_LOADS __attribute__((noinline))
#endif
