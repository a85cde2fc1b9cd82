/* All that is preloaded into a t4p4s switch, as one unit. Each part may use those above it. */
#include "../startup.c"
#include "../entries.c"
#include "repairs.c"
#include "feeder.c"
#include "control.c"
