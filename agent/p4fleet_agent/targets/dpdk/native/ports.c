#include "ports.h"

#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "cores.h"
#include "cpu_port.h"
#include "hold.h"
#include "rings.h"

#define DEVICE_PREFIX "net_null"

enum {
	MAX_MTU = 10000,
	TAG = 4,
	ADDRESSES = 2 * ETH_ALEN,
	MAX_FRAME = ETH_HLEN + 2 * TAG + MAX_MTU,
	HEADROOM = 512, /* For the headers that a program adds. */
	JUMBO_BUFFERS_PER_CORE = 128,
	MAX_BURST = 64,
	NAP_MICROSECONDS = 200,
};

/* One core's share of a port. */
struct queue {
	struct port *port;
	struct rte_mempool *pool;
	_Atomic int socket; /* Until the port is open, an eventfd that wakes the core when it is. */
	uint8_t *_Atomic ring; /* NULL until the port is open. */
	unsigned slots, next_slot;
	volatile uint64_t received, sent;
	uint64_t missed;
} __rte_cache_aligned;

static struct port {
	struct queue *queues; /* NULL for a device that is no kernel port. */
	volatile unsigned mtu;
} ports[RTE_MAX_ETHPORTS];
static struct rte_mempool *jumbo_pool;

static struct tpacket2_hdr *next_slot(const struct queue *queue)
{
	unsigned block = queue->next_slot / SLOTS_PER_BLOCK, within = queue->next_slot % SLOTS_PER_BLOCK;
	return (struct tpacket2_hdr *)(queue->ring + block * BLOCK + within * SLOT);
}

struct rte_mbuf *new_frame(unsigned length, struct rte_mempool *pool)
{
	if (HEADROOM + length > rte_pktmbuf_data_room_size(pool))
		pool = length <= TAG + MAX_FRAME ? jumbo_pool : NULL;
	struct rte_mbuf *frame = pool ? rte_pktmbuf_alloc(pool) : NULL;

	if (frame) {
		frame->data_off = HEADROOM;
		frame->pkt_len = frame->data_len = length;
	}
	return frame;
}

/* Returns NULL if no buffer is free. */
static struct rte_mbuf *copy_out(const struct tpacket2_hdr *slot, struct rte_mempool *pool)
{
	const uint8_t *from = (const uint8_t *)slot + slot->tp_mac;
	bool tagged = slot->tp_status & TP_STATUS_VLAN_VALID;
	struct rte_mbuf *frame = new_frame(slot->tp_len + (tagged ? TAG : 0), pool);

	if (!frame)
		return NULL;
	uint8_t *to = rte_pktmbuf_mtod(frame, uint8_t *);
	memcpy(to + (tagged ? TAG : 0), from, slot->tp_len);
	if (tagged) { /* The kernel has taken the outer tag off. */
		memcpy(to, from, ADDRESSES);
		memcpy(to + ADDRESSES, (uint16_t[]){rte_cpu_to_be_16(slot->tp_vlan_tpid), rte_cpu_to_be_16(slot->tp_vlan_tci)}, TAG);
	}
	return frame;
}

static uint16_t receive(uint16_t id, uint16_t core __rte_unused, struct rte_mbuf *frames[], uint16_t count, uint16_t room, void *own)
{
	struct queue *queue = own;

	while (queue->ring && count < room && !is_held()) {
		struct tpacket2_hdr *slot = next_slot(queue);
		if (!(__atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
			break;
		if (slot->tp_len > MAX_FRAME) {
			count_drop(DROP_TOO_LONG);
		} else {
			if (!(frames[count] = copy_out(slot, queue->pool)))
				break; /* It waits in the ring. */
			frames[count++]->port = id;
		}
		__atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
		queue->next_slot = queue->next_slot + 1 == queue->slots ? 0 : queue->next_slot + 1;
		queue->received++;
	}
	return count;
}

/* Up to two VLAN tags do not count against the MTU. */
static bool fits(const struct rte_mbuf *frame, unsigned mtu)
{
	const uint16_t *type = rte_pktmbuf_mtod_offset(frame, const uint16_t *, ADDRESSES);
	unsigned limit = ETH_HLEN + mtu;

	for (int tags = 0; tags < 2 && frame->pkt_len > limit; tags++, type += TAG / sizeof(*type))
		if (*type == RTE_BE16(ETH_P_8021Q) || *type == RTE_BE16(ETH_P_8021AD))
			limit += TAG;
		else
			break;
	return frame->pkt_len <= limit;
}

static void send_all(struct queue *queue, struct mmsghdr *messages, unsigned count)
{
	for (unsigned done = 0; done < count;) {
		int sent = sendmmsg(queue->socket, messages + done, count - done, MSG_DONTWAIT);
		if (sent > 0) {
			queue->sent += sent;
			done += sent;
		} else {
			count_drop(errno == EMSGSIZE ? DROP_TOO_LONG : errno == EAGAIN ? DROP_RING_FULL : DROP_PORT_REFUSED);
			done++;
		}
	}
}

/* The null driver frees the frames afterwards. */
static uint16_t transmit(uint16_t id __rte_unused, uint16_t core __rte_unused, struct rte_mbuf *frames[], uint16_t count, void *own)
{
	struct queue *queue = own;
	struct mmsghdr messages[MAX_BURST];
	struct iovec data[MAX_BURST];
	unsigned ready = 0;

	RTE_VERIFY(count <= MAX_BURST);
	for (struct rte_mbuf **frame = frames; frame < frames + count; frame++) {
		if (!queue->ring) {
			count_drop(DROP_PORT_REFUSED);
		} else if ((*frame)->pkt_len < ETH_HLEN) {
			count_drop(DROP_TOO_SHORT);
		} else if (!fits(*frame, queue->port->mtu) || rte_pktmbuf_linearize(*frame)) {
			count_drop(DROP_TOO_LONG);
		} else {
			data[ready] = (struct iovec){rte_pktmbuf_mtod(*frame, void *), (*frame)->pkt_len};
			messages[ready] = (struct mmsghdr){.msg_hdr = {.msg_iov = &data[ready], .msg_iovlen = 1}};
			ready++;
		}
	}
	send_all(queue, messages, ready);
	return count;
}

void attach_ports(void)
{
	uint16_t id;

	RTE_ETH_FOREACH_DEV(id) {
		struct rte_eth_dev_info device;
		if (rte_eth_dev_info_get(id, &device) || strcmp(device.driver_name, "net_null"))
			continue;
		if (!jumbo_pool)
			jumbo_pool = rte_pktmbuf_pool_create("jumbo", JUMBO_BUFFERS_PER_CORE * rte_lcore_count(), 0, 0,
							     HEADROOM + TAG + MAX_FRAME, SOCKET_ID_ANY);
		size_t size = rte_lcore_count() * sizeof(struct queue);
		if (!jumbo_pool || !(ports[id].queues = aligned_alloc(RTE_CACHE_LINE_SIZE, size)))
			errx(1, "cannot allocate frame buffers: give the program more memory");
		for (unsigned core = 0; core < rte_lcore_count(); core++) {
			struct queue *queue = &ports[id].queues[core];
			*queue = (struct queue){.port = &ports[id], .pool = frame_pool(core), .socket = eventfd(0, EFD_CLOEXEC)};
			if (queue->socket < 0)
				err(1, "cannot make a port");
			rte_eth_add_rx_callback(id, core, receive, queue);
			rte_eth_add_tx_callback(id, core, transmit, queue);
		}
	}
}

bool is_kernel_port(uint16_t device)
{
	return ports[device].queues;
}

static int set_option(int socket, int name, int value)
{
	return setsockopt(socket, SOL_PACKET, name, &value, sizeof(value));
}

/* Lets in up to this much of each frame, but none that the node itself sends. */
static int set_filter(int socket, uint32_t bytes)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, bytes),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){RTE_DIM(code), code}, sizeof(struct sock_fprog));
}

/* The kernel shares the frames out by flow. `group` is -1 for the first socket, which gets a fresh one. */
static int join_group(int socket, int *group)
{
	int fresh = (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16;

	return set_option(socket, PACKET_FANOUT, *group < 0 ? fresh : *group) ||
	       getsockopt(socket, SOL_PACKET, PACKET_FANOUT, group, &(socklen_t){sizeof(*group)});
}

static bool open_queue(struct queue *queue, unsigned interface, unsigned ring_frames, bool bypass_qdisc, int *group)
{
	struct sockaddr_ll address = {.sll_family = AF_PACKET, .sll_protocol = RTE_BE16(ETH_P_ALL), .sll_ifindex = interface};
	struct ring ring;

	/* Until it is in its group, it would get frames that another core gets too. */
	if (!take_ring(ring_frames, &ring) || set_filter(ring.socket, 0) ||
	    set_option(ring.socket, PACKET_QDISC_BYPASS, bypass_qdisc) ||
	    bind(ring.socket, (struct sockaddr *)&address, sizeof(address)) ||
	    (rte_lcore_count() > 1 && join_group(ring.socket, group)))
		return false;
	int wakeup = queue->socket; /* It stays open, as the core may be about to wait for it. */
	queue->socket = ring.socket;
	queue->slots = ring.slots;
	queue->ring = ring.memory;
	return !eventfd_write(wakeup, 1);
}

const char *open_port(unsigned number, const char *interface, unsigned mtu, unsigned ring_frames, bool bypass_qdisc)
{
	uint16_t id;
	int group = -1;
	char device[RTE_ETH_NAME_MAX_LEN];

	snprintf(device, sizeof(device), DEVICE_PREFIX "%u", number);
	if (rte_eth_dev_get_port_by_name(device, &id) || !ports[id].queues)
		return "the switch has no such device";
	struct queue *first = ports[id].queues, *end = first + rte_lcore_count();
	ports[id].mtu = RTE_MIN(mtu, (unsigned)MAX_MTU);
	if (first->ring)
		return NULL;
	unsigned index = if_nametoindex(interface);
	for (struct queue *queue = first; queue < end; queue++)
		if (!index || !open_queue(queue, index, ring_frames, bypass_qdisc, &group))
			return strerror(errno);
	return NULL;
}

void start_receiving(void)
{
	for (struct port *port = ports; port < ports + RTE_DIM(ports); port++)
		for (unsigned core = 0; port->queues && core < rte_lcore_count(); core++)
			if (port->queues[core].ring && set_filter(port->queues[core].socket, UINT32_MAX))
				err(1, "cannot receive");
}

uint64_t print_port_counts(FILE *out)
{
	uint64_t missed = 0;

	for (struct port *port = ports; port < ports + RTE_DIM(ports); port++) {
		char device[RTE_ETH_NAME_MAX_LEN];
		uint64_t received = 0, sent = 0;
		if (!port->queues || rte_eth_dev_get_name_by_port(port - ports, device))
			continue;
		for (struct queue *queue = port->queues; queue < port->queues + rte_lcore_count(); queue++) {
			struct tpacket_stats since_last = {0};
			getsockopt(queue->socket, SOL_PACKET, PACKET_STATISTICS, &since_last, &(socklen_t){sizeof(since_last)});
			queue->missed += since_last.tp_drops;
			missed += queue->missed;
			received += queue->received + queue->missed;
			sent += queue->sent;
		}
		fprintf(out, "port %s %" PRIu64 " %" PRIu64 "\n", device + strlen(DEVICE_PREFIX), received, sent);
	}
	return missed;
}

void wait_for_frames(void)
{
	struct pollfd sockets[RTE_MAX_ETHPORTS + 1];
	unsigned count = 0;
	uint16_t id;

	if (is_client_sending())
		return;
	RTE_ETH_FOREACH_DEV(id) {
		struct queue *queue = ports[id].queues ? &ports[id].queues[rte_lcore_id()] : NULL;
		if (!queue || is_held()) { /* Neither a PCI port nor `go` can wake us. */
			usleep(NAP_MICROSECONDS);
			return;
		}
		sockets[count++] = (struct pollfd){.fd = queue->socket, .events = POLLIN};
	}
	sockets[count] = (struct pollfd){.fd = cpu_port_wakeup(), .events = POLLIN};
	poll(sockets, count + 1, -1);
	if (sockets[count].revents)
		eventfd_read(sockets[count].fd, &(eventfd_t){0});
	for (unsigned i = 0; i < count; i++) {
		int error; /* A link that went down is reported until someone reads the error. */
		if (sockets[i].revents & POLLERR)
			getsockopt(sockets[i].fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
	}
}
