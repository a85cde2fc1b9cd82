/* Preloaded into simple_switch, whose ports are libpcap's. Left alone, those would hold 32 frames of a
 * veth on the patch panel, heed no MTU, and count nothing that Thrift can read.
 *
 * The node need not have libpcap's headers, so the little that is needed of them is declared here.
 */
#undef _FORTIFY_SOURCE /* Or `open` would be an inline function already. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	MAX_PORTS = 512,
	CPU = MAX_PORTS - 1, /* Its handle stands for a Unix socket, at whose other end is cpu_port.py. */
	MAX_MTU = 10000,
	TAG = 4,
	MAX_FRAME = ETH_HLEN + 2 * TAG + MAX_MTU,
	SLOT_OVERHEAD = 96, /* What libpcap and the kernel put before a frame in the ring. */
	MIN_RING = 32,
	ERROR_LENGTH = 256,
	HELD_NAP_MICROSECONDS = 1000,
};

typedef struct pcap pcap_t;
struct pcap_pkthdr {
	struct timeval time;
	uint32_t captured, length;
};
pcap_t *pcap_create(const char *, char *);
int pcap_set_promisc(pcap_t *, int);
int pcap_set_timeout(pcap_t *, int);
int pcap_set_snaplen(pcap_t *, int);
int pcap_set_buffer_size(pcap_t *, int);
int pcap_set_immediate_mode(pcap_t *, int);
int pcap_fileno(pcap_t *);

struct port {
	char interface[16];
	uint64_t mtu, ring_frames, is_open;
	uint64_t taken, missed, cut; /* Of the one thread that receives. */
	uint64_t sent, too_long, too_short, refused; /* Of the one that sends. */
	uint64_t sent_at; /* In milliseconds. It is the end of time while a slow link holds that thread up. */
};

/* ports.py maps the same file. */
static volatile struct {
	uint64_t opening; /* The port that it is about to add. */
	uint64_t all_open;
	uint64_t held_until, traced_until; /* In milliseconds, or 0. */
	uint64_t can_trace, trace_has_gap;
	struct port ports[MAX_PORTS];
} *shared;
/* The handles of simple_switch only name its ports. Frames pass through ours. */
static pcap_t *volatile handles[MAX_PORTS], *volatile opened[MAX_PORTS];
static int cpu_socket = -1;

#define ORIGINAL(name) \
	static typeof(name) *original; \
	if (!original) \
		original = dlsym(RTLD_NEXT, #name)

static uint64_t milliseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ull + now.tv_nsec / 1000000;
}

static bool is_before(uint64_t milliseconds)
{
	return milliseconds && milliseconds_now() < milliseconds;
}

#include "trace.c"

static unsigned index_of(pcap_t *handle)
{
	unsigned index = 0;

	while (handles[index] != handle)
		index++;
	return index;
}

static int activate_cpu_port(void)
{
	struct sockaddr_un address = {AF_UNIX, "/tmp/cpu-port"};

	if (cpu_socket >= 0)
		return 0;
	cpu_socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	setsockopt(cpu_socket, SOL_SOCKET, SO_SNDBUF, &(int){4 << 20}, sizeof(int));
	return connect(cpu_socket, (struct sockaddr *)&address, sizeof(address));
}

static int take_from_client(struct pcap_pkthdr **header, const uint8_t **frame)
{
	static struct pcap_pkthdr lengths;
	static uint8_t data[MAX_FRAME];
	ssize_t length = recv(cpu_socket, data, sizeof(data), MSG_DONTWAIT);

	if (length <= 0)
		return 0;
	lengths.captured = lengths.length = length;
	*header = &lengths;
	*frame = data;
	shared->ports[CPU].taken++;
	trace_arrival(&shared->ports[CPU], data, length);
	return 1;
}

static int pass_to_client(const uint8_t *frame, int length)
{
	if (send(cpu_socket, frame, length, MSG_DONTWAIT) < 0) {
		shared->ports[CPU].refused++;
		trace_departure("portRefused", frame, length);
		return -1;
	}
	shared->ports[CPU].sent++;
	trace_departure("sent", frame, length);
	return 0;
}

int pcap_get_selectable_fd(pcap_t *handle)
{
	ORIGINAL(pcap_get_selectable_fd);

	return handle == handles[CPU] ? cpu_socket : original(opened[index_of(handle)]);
}

void pcap_close(pcap_t *handle)
{
	ORIGINAL(pcap_close);

	for (unsigned index = 0; index < MAX_PORTS; index++)
		if (handle == handles[index])
			handles[index] = NULL;
	original(handle);
}

static void *open_port(void *argument)
{
	int (*activate)(pcap_t *) = dlsym(RTLD_NEXT, "pcap_activate");
	uintptr_t index = (uintptr_t)argument;
	volatile struct port *port = &shared->ports[index];
	char why[ERROR_LENGTH];
	pcap_t *handle = pcap_create((const char *)port->interface, why);

	if (!handle)
		return NULL;
	pcap_set_promisc(handle, 1);
	pcap_set_timeout(handle, 1);
	pcap_set_snaplen(handle, MAX_FRAME);
	pcap_set_immediate_mode(handle, 1);
	pcap_set_buffer_size(handle, (port->ring_frames < MIN_RING ? MIN_RING : port->ring_frames) * (MAX_FRAME + SLOT_OVERHEAD));
	if (activate(handle))
		pcap_close(handle);
	else
		opened[index] = handle;
	return NULL;
}

/* Each ring costs a wait in the kernel, and simple_switch adds one port at a time. So the first opens all at once. */
static void *open_ports(void *unused)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	static pthread_t threads[MAX_PORTS];
	unsigned count = 0;

	pthread_mutex_lock(&turn);
	for (uintptr_t index = 0; index < CPU; index++)
		if (shared->ports[index].interface[0] && !opened[index])
			count += !pthread_create(&threads[count], NULL, open_port, (void *)index);
	while (count)
		pthread_join(threads[--count], NULL);
	pthread_mutex_unlock(&turn);
	return unused;
}

int pcap_activate(pcap_t *handle)
{
	unsigned index = shared->opening;

	handles[index] = handle;
	if (index == CPU)
		return activate_cpu_port();
	if (!opened[index])
		open_ports(NULL);
	shared->ports[index].is_open = opened[index] != NULL;
	return opened[index] ? 0 : -1;
}

int pcap_next_ex(pcap_t *handle, struct pcap_pkthdr **header, const uint8_t **frame)
{
	ORIGINAL(pcap_next_ex);
	if (is_before(shared->held_until)) {
		usleep(HELD_NAP_MICROSECONDS);
		return 0;
	}
	if (handle == handles[CPU])
		return take_from_client(header, frame);
	unsigned index = index_of(handle);
	volatile struct port *port = &shared->ports[index];
	int status = original(opened[index], header, frame);

	if (status != 1)
		return status;
	if ((*header)->captured < (*header)->length) { /* simple_switch leaves it. */
		port->cut++;
	} else {
		port->taken++;
		trace_arrival(port, *frame, (*header)->length);
	}
	/* Only a full ring misses a frame, so at least this many are taken after each miss. */
	if ((port->taken + port->cut) % (MIN_RING / 2) == 0) {
		struct tpacket_stats since_last = {0};
		getsockopt(pcap_fileno(opened[index]), SOL_PACKET, PACKET_STATISTICS, &since_last, &(socklen_t){sizeof(since_last)});
		port->missed += since_last.tp_drops;
	}
	return status;
}

/* Up to two VLAN tags do not count against the MTU. */
static bool fits(const uint8_t *frame, unsigned length, unsigned mtu)
{
	const uint8_t *type = frame + 2 * ETH_ALEN;
	unsigned limit = ETH_HLEN + (mtu < MAX_MTU ? mtu : MAX_MTU);

	for (int tags = 0; tags < 2 && length > limit; tags++, type += TAG, limit += TAG) {
		unsigned kind = type[0] << 8 | type[1];
		if (kind != ETH_P_8021Q && kind != ETH_P_8021AD)
			break;
	}
	return length <= limit;
}

int pcap_sendpacket(pcap_t *handle, const uint8_t *frame, int length)
{
	ORIGINAL(pcap_sendpacket);
	if (handle == handles[CPU])
		return pass_to_client(frame, length);
	unsigned index = index_of(handle);
	volatile struct port *port = &shared->ports[index];
	int status = -1;

	port->sent_at = UINT64_MAX;
	if (length < ETH_HLEN) {
		port->too_short++;
		trace_departure("tooShort", frame, length);
	} else if (!fits(frame, length, port->mtu)) {
		port->too_long++;
		trace_departure("tooLong", frame, length);
	} else if (original(opened[index], frame, length)) {
		port->refused++;
		trace_departure("portRefused", frame, length);
	} else {
		port->sent++;
		trace_departure("sent", frame, length);
		status = 0;
	}
	port->sent_at = milliseconds_now();
	return status;
}

/* simple_switch heeds a new port only when this times out, which would hold the first frame for 100 ms. */
int select(int count, fd_set *reading, fd_set *writing, fd_set *failing, struct timeval *timeout)
{
	ORIGINAL(select);

	follow_trace();
	if (timeout && !shared->all_open)
		*timeout = (struct timeval){.tv_usec = 2000};
	return original(count, reading, writing, failing, timeout);
}

/* It reads each port's state from /sys five times a second, and logs a failure. No /sys shows our ports. */
int open(const char *path, int flags, ...)
{
	ORIGINAL(open);
	va_list rest;
	int ends[2];

	if (strstr(path, "/sys/class/net/") == path && strstr(path, "/operstate") && !pipe(ends)) {
		if (write(ends[1], "up\n", 3) < 0)
			warn("answering for %s", path);
		close(ends[1]);
		return ends[0];
	}
	va_start(rest, flags);
	mode_t mode = va_arg(rest, mode_t);
	va_end(rest);
	return original(path, flags, mode);
}

/* channel.py is our only child. A switch that the agent cannot reach must end, so that it is launched again. */
static void *end_with_channel(void *unused)
{
	while (wait(NULL) < 0 && errno == EINTR)
		;
	warnx("ending, as p4fleet's channel to this switch has ended");
	_exit(1);
	return unused;
}

__attribute__((constructor)) static void start(void)
{
	const char *path = getenv("P4FLEET_PORTS");
	int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
	pthread_t thread;

	if (file < 0 || ftruncate(file, sizeof(*shared)) ||
	    (shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) == MAP_FAILED ||
	    pthread_create(&thread, NULL, end_with_channel, NULL) ||
	    pthread_create(&thread, NULL, open_ports, NULL)) /* Those that a spare has named. */
		err(1, "cannot share the state of the ports");
	close(file);
	find_log_level();
}
