/* A spare for t4p4s. It does the slow start of t4p4s's main, waits for a program, and then calls that main
 * in the artifact's switch.so. The two functions below stand in for DPDK's, and give what is already made. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include <rte_eal.h>
#include <rte_mbuf.h>

#include "../../dpdk/native/spare.c"

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

/* As in t4p4s's dpdk_lib_conf.h. */
enum { BUFFERS = 8192, BUFFER_SIZE = 2048 + sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM, POOL_CACHE = 256 };

static int eal_words;
static struct rte_mempool *pool;

int rte_eal_init(int argc __rte_unused, char **argv __rte_unused)
{
	return eal_words;
}

struct rte_mempool *rte_mempool_create(const char *name, unsigned count, unsigned size, unsigned cache, unsigned private_size,
				       rte_mempool_ctor_t *init_pool, void *pool_argument, rte_mempool_obj_cb_t *init_buffer,
				       void *buffer_argument, int socket, unsigned flags)
{
	if (pool && !strcmp(name, pool->name) && count == BUFFERS && size == BUFFER_SIZE && cache == POOL_CACHE)
		return pool;
	return REAL(rte_mempool_create)(name, count, size, cache, private_size, init_pool, pool_argument, init_buffer,
					buffer_argument, socket, flags);
}

int main(int argc, char **argv)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	if ((eal_words = REAL(rte_eal_init)(argc, argv)) < 0)
		errx(1, "cannot start DPDK");
	snprintf(name, sizeof(name), "mbuf_pool_%u", rte_socket_id());
	pool = rte_mempool_create(name, BUFFERS, BUFFER_SIZE, POOL_CACHE, sizeof(struct rte_pktmbuf_pool_private),
				  rte_pktmbuf_pool_init, NULL, rte_pktmbuf_init, NULL, rte_socket_id(), 0);
	if (!pool)
		errx(1, "cannot allocate the frame buffers");

	wait_for_program();
	void *library = dlopen("/artifact/switch.so", RTLD_LAZY);
	int (*t4p4s_main)(int, char **) = library ? dlsym(library, "main") : NULL;
	if (!t4p4s_main)
		errx(1, "%s", dlerror());
	return t4p4s_main(argc, argv);
}
