/* The headers that nearly every file of a t4p4s switch includes, to be precompiled. Not among them is
 * rte_hash_crc.h, which puts a constructor into each file that includes it. */
#include "intrinsics.h"

#include <rte_config.h>

#include <rte_cryptodev.h>
#include <rte_ethdev.h>
#include <rte_hash.h>
#include <rte_ip.h>
#include <rte_lpm.h>
#include <rte_lpm6.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_memcpy.h>
#include <rte_pci.h>
#include <rte_string_fns.h>
#include <rte_version.h>

#include <getopt.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>
