/* DPDK includes the whole <x86intrin.h>, which is three quarters of the work of parsing its headers. */
#if defined(__SSE4_2__) && defined(__clang__)
#define __SCE__ /* For that target, clang's has only the parts that the flags allow. */
#include <x86intrin.h>
#undef __SCE__
#elif defined(__SSE4_2__) && !defined(__AVX__) /* Then DPDK uses only the part for SSE. */
#define _X86INTRIN_H_INCLUDED
#include <nmmintrin.h>
#endif

/* Each use of DPDK's copy, as in freeing a buffer, is expanded to kilobytes of code and takes a quarter of a second. */
#include <rte_memcpy.h>
#define rte_memcpy memcpy
