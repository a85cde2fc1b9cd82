/* Turns what a controller of t4p4s's sends into the lines of entries.c. t4p4s's own code keeps only one byte of a key
 * that is a header's field of up to 32 bits. */
#include <rte_jhash.h>

/* A controller sends the exact fields first, and `sent_as` is this one's place among them all. */
static const struct key_part {
	struct part part;
	unsigned sent_as;
} *const key_parts[NB_TABLES + 1] = {KEY_PARTS};

static void print_hex(FILE *out, const void *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%02x", ((const uint8_t *)bytes)[i]);
}

static bits value_of(const char *bitmap, struct part part)
{
	uint32_t number = 0;

	if (!part.is_little_endian)
		return read_bits(bitmap, -part.width % 8, part.width);
	memcpy(&number, bitmap, (part.width + 7) / 8);
	return low_bits(number, part.width);
}

/* Prints the place and the key. Returns whether the message has the table's fields, each exact or a prefix. */
static bool print_key(FILE *out, const lookup_table_t *table, const p4_ctrl_msg_t *message)
{
	const struct key_part *parts = key_parts[table->id];
	uint8_t key[2 * MAX_KEY], *value = key, *mask = key + table->entry.key_size;
	unsigned count = 0, length = 0;

	for (const struct key_part *each = parts; each->part.width; each++, count++) {
		const p4_field_match_header_t *match = each->sent_as < message->num_field_matches ? message->field_matches[each->sent_as] : NULL;
		if (!match || (match->type != P4_FMT_EXACT && match->type != P4_FMT_LPM))
			return false;
		const p4_field_match_lpm_t *as_prefix = match->type == P4_FMT_LPM ? (const void *)match : NULL;
		const char *bitmap = as_prefix ? as_prefix->bitmap : ((const p4_field_match_exact_t *)match)->bitmap;
		unsigned width = each->part.width, prefix = as_prefix ? RTE_MIN(as_prefix->prefix_length, width) : width;
		bits kept = shift_left(-1, width - prefix, width, false);
		value = put_key(value, value_of(bitmap, each->part) & kept, width);
		mask = put_key(mask, kept, width);
		length += prefix;
	}
	if (table->type == LOOKUP_ternary)
		fprintf(out, "%04u%08x ", MAX_KEY * 8 - length, rte_jhash(key, mask - key, 0));
	else
		fprintf(out, "%u ", table->type == LOOKUP_lpm ? length + 32 - RTE_MIN(parts->part.width, 32u) : 0);
	print_hex(out, key, (table->type == LOOKUP_ternary ? mask : value) - key);
	return count && count == message->num_field_matches;
}

static bool is_action_of(int table, const char *action)
{
	uint64_t entry[UINT8_MAX / sizeof(uint64_t) + 1];
	char call[strlen(action) + 1];

	pthread_mutex_lock(&changing_tables);
	bool is_known = read_call(table, strcpy(call, action), entry);
	pthread_mutex_unlock(&changing_tables);
	return is_known;
}

static const char *take_entry(const lookup_table_t *table, const p4_ctrl_msg_t *message, bool is_default)
{
	char *line;
	size_t size;

	if (!is_action_of(table->id, message->action_name))
		return "the table has no such action";
	FILE *out = open_memstream(&line, &size);
	fprintf(out, "%s %s", table->name, is_default ? "0 -" : "");
	bool fits = is_default || print_key(out, table, message);
	fprintf(out, " %s", message->action_name);
	for (int n = 0; n < message->num_action_params; n++) {
		putc(' ', out);
		print_hex(out, message->action_params[n]->bitmap, sizeof(bits));
	}
	fclose(out);

	/* Removing it first makes way, where the key has an entry already. */
	struct lines lines = {&line, 1};
	const char *failure = fits ? change_entries((struct change){.removed = lines, .added = lines}) : "its key does not fit";
	free(line);
	return failure;
}

static void take_message(const p4_ctrl_msg_t *message, bool is_default)
{
	enum { MAX_COMPLAINTS = 100 };
	static unsigned complaints;
	const char *failure = "the program has no such table";

	for (int table = 0; table < NB_TABLES; table++)
		if (!strcmp(table_config[table].canonical_name, message->table_name))
			failure = take_entry(&table_config[table], message, is_default);
	if (failure && complaints < MAX_COMPLAINTS) {
		complaints++;
		fprintf(stderr, "The controller's entry for %s with %s is left out: %s\n", message->table_name, message->action_name, failure);
	}
}

void ctrl_add_table_entry(p4_ctrl_msg_t *message)
{
	take_message(message, false);
}

void ctrl_setdefault(p4_ctrl_msg_t *message)
{
	take_message(message, true);
}
