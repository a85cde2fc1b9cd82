#include "cores.h"

#include <time.h>

/* An SWX pipeline has several frames under way, and one round need not finish them all. */
enum { ROUNDS_TO_LET_GO = 3 };

struct core cores[RTE_MAX_LCORE];

void wait_for_cores(void)
{
	for (struct core *core = cores; core < cores + rte_lcore_count(); core++)
		for (unsigned long start = core->rounds; !core->resting && core->rounds - start < ROUNDS_TO_LET_GO;)
			nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}
