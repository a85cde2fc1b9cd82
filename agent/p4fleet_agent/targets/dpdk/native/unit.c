/* What both DPDK switches link, as one unit. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "channel.c"
#include "cores.c"
#include "cpu_port.c"
#include "hold.c"
#include "lines.c"
#include "pci_ports.c"
#include "ports.c"
