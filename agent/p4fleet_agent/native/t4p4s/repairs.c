/* Faults of t4p4s that have nothing to do with who controls the switch. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* t4p4s's thread pool can miss a wake-up, and the switch then waits for its controller for ever. A
 * waiter may wake for no reason, so each does: soon at first, then once a second. */
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	static __thread long patience = 250000;
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + patience) / 1000000000;
	until.tv_nsec = (until.tv_nsec + patience) % 1000000000;
	if (pthread_cond_timedwait(condition, mutex, &until) && patience < 500000000)
		patience *= 2;
	return 0;
}

/* t4p4s gives every exact table 1,024 slots, whatever its size, and drops what does not fit. */
struct hash_parameters { /* How DPDK's struct rte_hash_parameters begins. */
	const char *name;
	uint32_t entries;
};

void *rte_hash_create(struct hash_parameters *parameters)
{
	FILE *file = fopen("/artifact/largest-exact-table", "r");
	unsigned size;

	if (file && fscanf(file, "%u", &size) == 1 && strstr(parameters->name, "_exact_")) {
		size = 2 * (size < 100000 ? size : 100000); /* A cuckoo hash fails before it is full. */
		parameters->entries = size > parameters->entries ? size : parameters->entries;
	}
	if (file)
		fclose(file);
	return REAL(rte_hash_create)(parameters);
}
