/* The parser's errors, and the deparser. t4p4s's keeps a header that is not emitted, and overwrites
 * headers that it has yet to copy. */
#include <rte_random.h>

__thread struct variables variables;
struct registers registers;
static __thread uint8_t emitted[EMITTED_BYTES + 1];

bits random_between(bits low, bits high)
{
	return high < low ? low : low + ((bits)rte_rand() << 64 | rte_rand()) % (high - low + 1 ?: 1);
}

/* As on BMv2, the frame goes on to ingress, and what was not parsed is its payload. */
bool end_parsing(packet_descriptor_t *pd, int error)
{
	set_fld(pd, FLD(all_metadatas, parser_error), error);
	return false;
}

void drop_packet(STDPARAMS)
{
	end_parsing(pd, error_error_PacketTooShort); /* t4p4s calls this when it cannot extract. */
}

bool has_bytes(packet_descriptor_t *pd, unsigned count)
{
	return pd->parsed_size + count <= packet_size(pd) || end_parsing(pd, error_error_PacketTooShort);
}

bool advance(packet_descriptor_t *pd, unsigned count)
{
	if (!has_bytes(pd, count))
		return false;
	pd->parsed_size += count;
	pd->extract_ptr += count;
	return true;
}

void make_valid(packet_descriptor_t *pd, int header, void *room, unsigned size)
{
	if (!pd->headers[header].pointer)
		pd->headers[header].pointer = room;
}

void copy_header(packet_descriptor_t *pd, int header, void *room, unsigned size, int source)
{
	const void *bytes = pd->headers[source].pointer;

	pd->headers[header].pointer = bytes ? memmove(room, bytes, size) : NULL;
}

void emit_header(packet_descriptor_t *pd, int header, unsigned size)
{
	if (pd->headers[header].pointer) {
		memcpy(emitted + pd->deparse_size, pd->headers[header].pointer, size);
		pd->deparse_size += size;
	}
}

/* Puts the emitted headers before the payload, which `frame` begins with. */
static bool prepend_emitted(packet *frame, unsigned size)
{
	char *start = rte_pktmbuf_prepend(frame, size);

	if (start)
		memcpy(start, emitted, size);
	return start;
}
