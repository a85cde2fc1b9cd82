/* All that we link into a t4p4s switch and that depends on the program, as one unit. */
#include <rte_ethdev.h>

#include "gen_include.h"

#include "controlplane.h"
#include "dataplane_impl.h"
#include "dpdk_lib.h"
#include "dpdk_nicon.h"
#include "values.h"

#include "../../dpdk/native/channel.h"
#include "../../dpdk/native/cores.h"
#include "../../dpdk/native/cpu_port.h"
#include "../../dpdk/native/ports.h"

#include "calculations.c"
#include "counters.c"
#include "fields.c"
#include "frames.c"
#include "groups.c"
#include "rows.c"
#include "lookups.c"
#ifdef REPAIRED
#include "headers.c"
#include "v1model.c"
#endif

#include "entries.c"
