#include "rings.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

static struct early_ring {
	unsigned frames; /* 0 once it is taken. */
	pthread_t maker;
	struct ring ring;
	struct early_ring *next;
} *early_rings;

static bool make_ring(unsigned frames, struct ring *ring)
{
	unsigned blocks = (frames + SLOTS_PER_BLOCK - 1) / SLOTS_PER_BLOCK;
	struct tpacket_req shape = {BLOCK, blocks, SLOT, blocks * SLOTS_PER_BLOCK};
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), version = TPACKET_V2;
	void *memory;

	if (fd < 0 || setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof(version)) ||
	    setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &shape, sizeof(shape)) ||
	    (memory = mmap(NULL, (size_t)blocks * BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
		return false;
	*ring = (struct ring){fd, memory, shape.tp_frame_nr};
	return true;
}

static void *make_early_ring(void *own)
{
	struct early_ring *early = own;

	make_ring(early->frames, &early->ring); /* If that fails, take_ring tries again, and can say why. */
	return NULL;
}

__attribute__((constructor)) static void start_early_rings(void)
{
	char *sizes = getenv("P4FLEET_RINGS");

	for (unsigned frames; sizes && (frames = strtoul(sizes, &sizes, 10)); sizes += *sizes == ',') {
		struct early_ring *early = malloc(sizeof(*early));
		if (!early)
			break;
		*early = (struct early_ring){.frames = frames, .next = early_rings};
		if (!pthread_create(&early->maker, NULL, make_early_ring, early))
			early_rings = early;
	}
	unsetenv("P4FLEET_RINGS"); /* A child needs none. */
}

bool take_ring(unsigned frames, struct ring *ring)
{
	for (struct early_ring *early = early_rings; early; early = early->next) {
		if (early->frames != frames)
			continue;
		pthread_join(early->maker, NULL);
		early->frames = 0;
		*ring = early->ring;
		if (ring->memory)
			return true;
	}
	return make_ring(frames, ring);
}
