/* Makes one heap of a switch's hugepages.
 *
 * DPDK has a heap on each NUMA node. A driver asks for memory on its device's node, and a switch on its core's, and
 * both fail if the switch's pages are elsewhere. Here the node that they name is only the first choice.
 */
enum { ANY_NODE = -1 };

/* DPDK's headers are not at hand where this is compiled. In PARAMETERS, the NUMA node is `node`. */
#define ON_ANY_NODE(function, PARAMETERS, ARGUMENTS) \
	void *function PARAMETERS \
	{ \
		static __typeof__(&function) real; \
		real = real ? real : REAL(function); \
		void *memory = real ARGUMENTS; \
		if (memory || node == ANY_NODE) \
			return memory; \
		node = ANY_NODE; \
		return real ARGUMENTS; \
	}

ON_ANY_NODE(rte_malloc_socket, (const char *type, size_t size, unsigned align, int node), (type, size, align, node))
ON_ANY_NODE(rte_zmalloc_socket, (const char *type, size_t size, unsigned align, int node), (type, size, align, node))
ON_ANY_NODE(rte_calloc_socket, (const char *type, size_t count, size_t size, unsigned align, int node),
	    (type, count, size, align, node))
ON_ANY_NODE(rte_memzone_reserve, (const char *name, size_t size, int node, unsigned flags), (name, size, node, flags))
ON_ANY_NODE(rte_memzone_reserve_aligned, (const char *name, size_t size, int node, unsigned flags, unsigned align),
	    (name, size, node, flags, align))
ON_ANY_NODE(rte_memzone_reserve_bounded,
	    (const char *name, size_t size, int node, unsigned flags, unsigned align, unsigned bound),
	    (name, size, node, flags, align, bound))
