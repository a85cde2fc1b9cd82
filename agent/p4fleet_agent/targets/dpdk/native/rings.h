/* Packet rings. The kernel takes tens of milliseconds to make one, nearly all of it waiting, and needs
 * no interface for that. So they are made side by side, while DPDK starts.
 *
 * P4FLEET_RINGS lists how many frames each is to hold, as in "512,512".
 */
#pragma once
#include <linux/if_packet.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	BLOCK = 32768, /* A ring is made of blocks, and those of slots. */
	SLOTS_PER_BLOCK = 3,
	SLOT = BLOCK / SLOTS_PER_BLOCK / TPACKET_ALIGNMENT * TPACKET_ALIGNMENT,
};

struct ring {
	int socket; /* Bound to no interface yet. */
	uint8_t *memory;
	unsigned slots;
};

/* One that was made ahead, or else a new one. Sets errno if it returns false.
 * It is in the preloaded library, which every switch with a channel has. */
__attribute__((weak, visibility("default"))) bool take_ring(unsigned frames, struct ring *ring);
