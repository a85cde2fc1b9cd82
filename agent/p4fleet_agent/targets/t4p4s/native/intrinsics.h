/* DPDK includes gcc's whole <x86intrin.h>, which is three quarters of the work of parsing its headers.
 * Unless it is built for AVX, it uses only the part for SSE. */
#if defined(__SSE4_2__) && !defined(__AVX__) && !defined(__clang__)
#define _X86INTRIN_H_INCLUDED
#include <nmmintrin.h>
#endif
