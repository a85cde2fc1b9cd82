/* Kernel ports. To the switch each is a device of DPDK's null driver, which does nothing, and the
 * frames move in that device's receive and transmit callbacks.
 *
 * DPDK's own af_packet driver loses fragments, cuts long frames, turns every VLAN tag into 0x8100,
 * and stops at a frame that it cannot send, all without counting any of it.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct rte_mbuf;
struct rte_mempool;

/* Of the switch: where this core's frames are to be put. */
struct rte_mempool *frame_pool(unsigned core);

/* With room before it for the headers that a program adds. NULL if no buffer of that length is free. */
struct rte_mbuf *new_frame(unsigned length, struct rte_mempool *pool);

/* Call once the devices have started, and before any core forwards. */
void attach_ports(void);

bool is_kernel_port(uint16_t device);

/* From now on the device net_nullNUMBER is this interface. For an open one, only takes the MTU. Returns NULL, or why not. */
const char *open_port(unsigned number, const char *interface, unsigned mtu, unsigned ring_frames, bool bypass_qdisc);

/* Lets frames into the open ports. Open all first, so that each frame has somewhere to go. */
void start_receiving(void);

/* Prints "port NUMBER RECEIVED SENT" for each, and returns how many frames found a receive ring full. */
uint64_t print_port_counts(FILE *out);

/* Sleeps until this core may have a frame. */
void wait_for_frames(void);
