/* Preloaded into every switch. It makes DPDK's start quicker and less privileged, and
 * leaves the forwarding path alone. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

/* DPDK loads every driver that is installed: over a hundred. Kernel ports need only these. */
void *dlopen(const char *path, int flags)
{
	bool unneeded = path && strstr(path, "/pmds-") && getenv("P4FLEET_KERNEL_PORTS_ONLY") &&
			!strstr(path, "_net_af_packet") && !strstr(path, "_mempool_ring") &&
			!strstr(path, "_bus_vdev") && !strstr(path, "_bus_pci");
	return REAL(dlopen)(unneeded ? NULL : path, flags);
}

/* Where the CPU does not state its clock rate, DPDK times a sleep of 100 ms and rounds the
 * result to 10 MHz. It measures how long it really slept, and 10 ms give the same figure. */
int nanosleep(const struct timespec *duration, struct timespec *left)
{
	static const struct timespec enough = {.tv_nsec = 10000000};
	static bool calibrated;
	Dl_info caller;

	if (!calibrated && duration->tv_sec == 0 && duration->tv_nsec == 100000000 &&
	    dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "librte_eal")) {
		calibrated = true;
		duration = &enough;
	}
	return REAL(nanosleep)(duration, left);
}

/* The af_packet driver opens its sockets for all protocols, so until it binds them they take in
 * frames of every interface, other programs' too. With protocol 0 they take none before that. */
int socket(int domain, int type, int protocol)
{
	return REAL(socket)(domain, type, domain == AF_PACKET ? 0 : protocol);
}

/* It sets an interface's flags and address to what they are already, since the agent has prepared
 * it. Doing so would need CAP_NET_ADMIN, which is power over every interface of the node. */
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	return request == SIOCSIFFLAGS || request == SIOCSIFHWADDR ? 0 : syscall(SYS_ioctl, fd, request, argument);
}

/* It also locks its rings, which are kernel memory and never swapped. That needs a capability. */
void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
	int domain = 0;
	socklen_t size = sizeof(domain);

	if (flags & MAP_LOCKED && !getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) && domain == AF_PACKET)
		flags &= ~MAP_LOCKED;
	return mmap(address, length, protection, flags, fd, offset);
}
