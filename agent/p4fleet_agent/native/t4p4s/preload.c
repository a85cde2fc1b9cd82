/* All that is preloaded into a t4p4s switch, as one unit for ccache. */
#include "../startup.c"
#include "../entries.c"
#include "control.c"
