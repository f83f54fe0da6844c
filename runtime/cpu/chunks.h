/* Moves chunks between memory and a formula. A chunk is as many lanes as make 64 bytes of the widest operand.
 *
 * Each loop of a formula runs over one whole chunk, so compilers turn it into a few vector instructions. The
 * short chunk at the end of a row, and operands whose lanes are not adjacent, pass through buffers.
 */
#ifndef IXSI_CPU_CHUNKS_H
#define IXSI_CPU_CHUNKS_H

#include "../numbers.h"

#if defined(__AVX__)
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#endif

enum { IXSI_CHUNK_BYTES = 64, IXSI_STRIP_BYTES = 4096 };

extern const uint64_t ixsi_zeros[IXSI_STRIP_BYTES / 8];
void ixsi_pack(void *buffer, ixsi_address from, int64_t stride, int size, int count);
void ixsi_unpack(const void *buffer, ixsi_address to, int64_t stride, int size, int count);
void ixsi_copy_short(void *to, const void *from, int bytes);

/* The lanes of one operand, side by side. A load that is skipped is given the address of ixsi_zeros. */
IXSI_INLINE const char *ixsi_open_strip(void *buffer, const ixsi_operand *operand, ixsi_address from,
                                        int size, int lanes, int count) {
  if (lanes == 1 || __builtin_expect(operand->stride[0] == size, 1) || from == (uintptr_t)ixsi_zeros)
    return (const char *)from;
  ixsi_pack(buffer, from, operand->stride[0], size, count);
  return buffer;
}

/* Reads no byte past the row. `buffer` holds 64. */
IXSI_INLINE const void *ixsi_short_chunk(void *buffer, const void *from, int bytes) {
#ifdef __AVX512BW__
  _mm512_storeu_si512(buffer, _mm512_maskz_loadu_epi8((1ULL << bytes) - 1, from));
#else
  memset(buffer, 0, IXSI_CHUNK_BYTES);
  ixsi_copy_short(buffer, from, bytes);
#endif
  return buffer;
}

/* Past the caches, which saves reading the old contents. `to` is a multiple of 16. False if it cannot. */
IXSI_INLINE bool ixsi_stream(ixsi_address to, const void *from, int bytes) {
#if defined(__AVX512F__)
  if (bytes == 64 && !(to % 64)) {
    _mm512_stream_si512((__m512i *)to, _mm512_loadu_si512(from));
    return true;
  }
#elif defined(__AVX__)
  if (bytes >= 32 && !(to % 32)) {
    for (int v = 0; v < bytes / 32; v++)
      _mm256_stream_si256((__m256i *)to + v, _mm256_loadu_si256((const __m256i *)from + v));
    return true;
  }
#endif
#ifdef __x86_64__
  for (int v = 0; v < bytes / 16; v++)
    _mm_stream_si128((__m128i *)to + v, _mm_loadu_si128((const __m128i *)from + v));
  return bytes >= 16;
#else
  (void)to, (void)from, (void)bytes;
  return false;
#endif
}

/* How an output is written. */
enum { IXSI_CACHED, IXSI_STREAMED, IXSI_SCATTERED };

/* `result` holds 64 bytes, of which `count` lanes go to the strip at `row`, from lane `first` on. */
IXSI_INLINE void ixsi_put_chunk(int way, const ixsi_operand *operand, ixsi_address row, int first,
                                const void *result, int size, int lanes, int count, bool is_short) {
  const ixsi_address to = row + (uint64_t)first * (uint64_t)size;
  if (lanes > 1 && __builtin_expect(way == IXSI_SCATTERED, 0)) {
    _Alignas(64) char copy[IXSI_CHUNK_BYTES]; /* So that the result itself can stay in registers. */
    memcpy(copy, result, (size_t)lanes * (size_t)size);
    ixsi_unpack(copy, row + (uint64_t)(first * operand->stride[0]), operand->stride[0], size, count);
  } else if (is_short) {
#ifdef __AVX512BW__
    _mm512_mask_storeu_epi8((void *)to, (1ULL << count * size) - 1, _mm512_loadu_si512(result));
#else
    ixsi_copy_short((void *)to, result, count * size);
#endif
  } else if (lanes == 1 || way != IXSI_STREAMED || !ixsi_stream(to, result, lanes * size)) {
    memcpy((void *)to, result, (size_t)lanes * (size_t)size);
  }
}

/* ---- Conversions that compilers do badly by themselves ---- */

/* Bytes to a whole chunk of `lanes` words. A loop that read the bytes would be cut into vectors of that few
 * bytes. */
IXSI_INLINE void ixsi_widen_bytes(void *restrict to, const uint8_t *from, int lanes) {
#if defined(__AVX512BW__)
  _mm512_storeu_si512(to, lanes == 32   ? _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from))
                          : lanes == 16 ? _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from))
                                        : _mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)from)));
#elif defined(__AVX2__)
  for (int half = 0; half < 2; half++, from += lanes / 2) {
    _mm256_storeu_si256((__m256i *)to + half,
                        lanes == 32   ? _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from))
                        : lanes == 16 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from))
                                      : _mm256_cvtepu8_epi64(_mm_loadu_si32(from)));
  }
#else
  for (int v = 0; v < lanes; v++) {
    if (lanes == 32) ((uint16_t *)to)[v] = from[v];
    if (lanes == 16) ((uint32_t *)to)[v] = from[v];
    if (lanes == 8) ((uint64_t *)to)[v] = from[v];
  }
#endif
}

IXSI_INLINE void ixsi_read_f16s(float *restrict to, const uint16_t *from, int lanes) {
  int v = 0;
#if defined(__AVX512F__)
  for (; v + 16 <= lanes; v += 16)
    _mm512_storeu_ps(to + v, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(from + v))));
#endif
#ifdef __F16C__
  for (; v + 8 <= lanes; v += 8)
    _mm256_storeu_ps(to + v, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(from + v))));
#endif
  for (; v < lanes; v++) to[v] = ixsi_read_f16(from[v]);
}

/* From the bits that ixsi_round_f32 gives, whose one NaN becomes that of f16. */
IXSI_INLINE void ixsi_round_f16s(uint16_t *restrict to, const uint32_t *from, int lanes) {
  int v = 0;
#if defined(__AVX512F__)
  for (; v + 16 <= lanes; v += 16)
    _mm256_storeu_si256((__m256i *)(to + v), _mm512_cvtps_ph(_mm512_loadu_ps(from + v), 0));
#endif
#ifdef __F16C__
  for (; v + 8 <= lanes; v += 8)
    _mm_storeu_si128((__m128i *)(to + v), _mm256_cvtps_ph(_mm256_loadu_ps((const float *)from + v), 0));
#endif
  for (; v < lanes; v++) to[v] = ixsi_round_f16(ixsi_read_f32(from[v]));
}

#endif
