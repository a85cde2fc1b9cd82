/* t4p4s's ternary table has no priorities and room for 255 entries, and all cores share one buffer for
 * the key of its long prefixes. */

uint8_t *lpm_lookup(lookup_table_t *table, uint8_t *key)
{
	const extended_table_t *held = table->table;
	union { uint8_t bytes[32]; uint32_t number; } padded = {0};
	uint32_t index;

	memcpy(&padded, key, table->entry.key_size);
	int missed = table->entry.key_size <= sizeof(uint32_t) ? rte_lpm_lookup(held->rte_table, padded.number, &index) :
								 rte_lpm6_lookup(held->rte_table, (void *)padded.bytes, &index);
	return missed ? extras_of(table)->catch_all ?: table->default_val : held->content[index];
}

enum { MAX_TERNARY_ROWS = 65536 };

void ternary_create(lookup_table_t *table, int socket)
{
	table->max_size = MAX_TERNARY_ROWS; /* A range takes several. */
	create_ext_table(table, NULL, socket);
}

/* A row is its entry, its value and its mask. The first that matches wins. */
uint8_t *ternary_lookup(lookup_table_t *table, uint8_t *key)
{
	const extended_table_t *held = table->table;
	unsigned size = table->entry.key_size;

	for (unsigned row = 0; row < held->size; row++) {
		const uint8_t *value = held->content[row] + table->entry.action_size, *mask = value + size;
		unsigned same = 0;
		while (same < size && (key[same] & mask[same]) == value[same])
			same++;
		if (same == size)
			return held->content[row];
	}
	return table->default_val;
}
