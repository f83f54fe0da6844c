/* The x86 intrinsics that kernels use.
 *
 * GCC takes longer over all of <immintrin.h> than over a small op. So the versions whose layout is known get
 * only some of its parts, in the order in which it includes them. */
#ifndef IXSI_CPU_INTRINSICS_H
#define IXSI_CPU_INTRINSICS_H

#if defined(__AVX__) && !defined(__clang__) && __GNUC__ <= 15
/* clang-format off */
#define _IMMINTRIN_H_INCLUDED
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#ifdef __AVX512F__
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512vlbwintrin.h>
#endif
#include <f16cintrin.h>
#undef _IMMINTRIN_H_INCLUDED
/* clang-format on */
#elif defined(__AVX__)
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#endif

#endif
