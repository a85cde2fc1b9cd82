/* Multicast groups. The agent's line for one is "+ ID PORT:INSTANCE...". */

struct group {
	unsigned id, count;
	struct replica {
		unsigned port, instance;
	} *replicas;
};

static struct groups {
	size_t count;
	struct group all[];
} *_Atomic groups;

static int compare_ids(const void *a, const void *b)
{
	return (int)((const struct group *)a)->id - (int)((const struct group *)b)->id;
}

static inline const struct group *find_group(unsigned id)
{
	const struct groups *now = groups;

	return now ? bsearch(&(struct group){id}, now->all, now->count, sizeof(struct group), compare_ids) : NULL;
}

/* Returns those that were there, to be freed once no core can be using them. */
static struct groups *replace_groups(struct lines lines)
{
	struct groups *wanted = calloc(1, sizeof(*wanted) + lines.count * sizeof(struct group));

	for (; wanted->count < lines.count; wanted->count++) {
		struct group *group = &wanted->all[wanted->count];
		char *rest = lines.line[wanted->count] + 1;
		group->replicas = calloc(strlen(rest), sizeof(struct replica));
		for (group->id = strtoul(rest, &rest, 10); *rest; group->count++) {
			group->replicas[group->count].port = strtoul(rest, &rest, 10);
			group->replicas[group->count].instance = strtoul(rest + 1, &rest, 10);
		}
	}
	qsort(wanted->all, wanted->count, sizeof(struct group), compare_ids);
	return atomic_exchange(&groups, wanted);
}

static void free_groups(struct groups *old)
{
	for (size_t i = 0; old && i < old->count; i++)
		free(old->all[i].replicas);
	free(old);
}
