/* All that we link into a t4p4s switch and that depends on the program's tables and externs, as one unit. */
#include <pthread.h>
#include <rte_ethdev.h>
#include <unistd.h>

#include "gen_include.h"

#include "controlplane.h"
#include "dataplane_impl.h"
#include "dpdk_lib.h"
#include "dpdk_nicon.h"

#include "../../dpdk/native/ports.h"
#include "glue.h"

extern lookup_table_t table_config[NB_TABLES];

/* The channel changes them, and so may a controller of t4p4s's, which begins before the cores do. */
static pthread_mutex_t changing_tables = PTHREAD_MUTEX_INITIALIZER;
static bool cores_forward;

#include "calls.c"
#include "calculations.c"
#include "counters.c"
#include "frames.c"
#include "groups.c"
#include "idle.c"
#include "meters.c"
#include "rows.c"

#include "digests.c"
#include "lookups.c"

#include "entries.c"

#include "controllers.c"
