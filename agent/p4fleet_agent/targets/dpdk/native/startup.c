/* Preloaded into every switch. It makes DPDK's start quicker, and leaves the forwarding path alone. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "rings.c"

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

#include "heap.c"

/* DPDK loads every driver that is installed: over a hundred. Kernel ports need only these. */
void *dlopen(const char *path, int flags)
{
	bool unneeded = path && strstr(path, "/pmds-") && getenv("P4FLEET_KERNEL_PORTS_ONLY") &&
			!strstr(path, "_net_null") && !strstr(path, "_mempool_ring") &&
			!strstr(path, "_bus_vdev") && !strstr(path, "_bus_pci");
	return REAL(dlopen)(unneeded ? NULL : path, flags);
}

/* Where the CPU does not state its clock rate, DPDK times a sleep of 100 ms and rounds the
 * result to 10 MHz. It measures how long it really slept, and 10 ms give the same figure. */
int nanosleep(const struct timespec *duration, struct timespec *left)
{
	static const struct timespec enough = {.tv_nsec = 10000000};
	static bool calibrated;
	Dl_info caller;

	if (!calibrated && duration->tv_sec == 0 && duration->tv_nsec == 100000000 &&
	    dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "librte_eal")) {
		calibrated = true;
		duration = &enough;
	}
	return REAL(nanosleep)(duration, left);
}
