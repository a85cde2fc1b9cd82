/* Multicast groups and clone sessions. The agent's lines are "+ ID PORT:INSTANCE..." and
 * "+session ID/MAX-BYTES PORT:INSTANCE...". */

static struct groups {
	size_t count;
	struct group all[];
} *_Atomic groups, *_Atomic sessions;

static int compare_ids(const void *a, const void *b)
{
	unsigned one = ((const struct group *)a)->id, other = ((const struct group *)b)->id;

	return (one > other) - (one < other);
}

static const struct group *find_in(const struct groups *now, unsigned id)
{
	return now ? bsearch(&(struct group){id}, now->all, now->count, sizeof(struct group), compare_ids) : NULL;
}

const struct group *find_group(unsigned id)
{
	return find_in(groups, id);
}

const struct group *find_session(unsigned id)
{
	return find_in(sessions, id);
}

/* Returns those that were there, to be freed once no core can be using them. */
static struct groups *replace_groups(struct groups *_Atomic *held, struct lines lines)
{
	struct groups *wanted = calloc(1, sizeof(*wanted) + lines.count * sizeof(struct group));

	for (; wanted->count < lines.count; wanted->count++) {
		struct group *group = &wanted->all[wanted->count];
		char *rest = strchr(lines.line[wanted->count], ' ');
		group->replicas = calloc(strlen(rest), sizeof(struct replica));
		group->id = strtoul(rest, &rest, 10);
		group->max_bytes = *rest == '/' ? strtoul(rest + 1, &rest, 10) : 0;
		for (; *rest; group->count++) {
			group->replicas[group->count].port = strtoul(rest, &rest, 10);
			group->replicas[group->count].instance = strtoul(rest + 1, &rest, 10);
		}
	}
	qsort(wanted->all, wanted->count, sizeof(struct group), compare_ids);
	return atomic_exchange(held, wanted);
}

static void free_groups(struct groups *old)
{
	for (size_t i = 0; old && i < old->count; i++)
		free(old->all[i].replicas);
	free(old);
}
