/* All that is preloaded into a t4p4s switch and its controller, as one unit. */
#include "../../dpdk/native/startup.c"
#include "control.c"
