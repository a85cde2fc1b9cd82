/* The clock, and meters of two rates and three colours. All cores share each meter.
 *
 * The agent's lines are "%meter RATES NAME INDEX" and "%entryMeter RATES LINE-OF-THE-ENTRY". RATES are the committed
 * rate and burst, and the peak rate and burst. A meter without a line says green.
 */
enum { GREEN, YELLOW, RED };

struct meters meters;
static uint64_t started;

uint64_t microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ull + now.tv_nsec / 1000 - started;
}

__attribute__((constructor)) static void start_clock(void)
{
	started = microseconds();
}

static void refill(struct bucket *bucket, double seconds)
{
	bucket->tokens = RTE_MIN(bucket->tokens + bucket->rate * seconds, bucket->burst);
}

static bool take_tokens(struct bucket *bucket, unsigned amount)
{
	if (bucket->tokens < amount)
		return false;
	bucket->tokens -= amount;
	return true;
}

unsigned colour_of(struct meter *meter, unsigned amount)
{
	if (!meter->lines)
		return GREEN;
	rte_spinlock_lock(&meter->lock);
	uint64_t now = microseconds();
	refill(&meter->peak, (now - meter->refilled) / 1e6);
	refill(&meter->committed, (now - meter->refilled) / 1e6);
	meter->refilled = now;
	unsigned colour = !take_tokens(&meter->peak, amount) ? RED : !take_tokens(&meter->committed, amount) ? YELLOW : GREEN;
	rte_spinlock_unlock(&meter->lock);
	return colour;
}

static struct bucket read_bucket(char **text)
{
	double rate = strtod(*text, text), burst = strtoull(*text, text, 10);

	return (struct bucket){rate, burst, burst};
}

static struct meter *named_meter(const char *text)
{
#define FIND_METER(symbol) \
	if (!strncmp(text, #symbol " ", sizeof(#symbol))) \
		return &meters.symbol[atoi(text + sizeof(#symbol))];
	FOR_EACH_METER(FIND_METER)
	return NULL;
}

/* An entry's meter holds its cells as a row does. */
static void change_meter(char *line, bool is_direct, bool adding)
{
	char *rest = strchr(line, ' ');
	struct bucket committed = read_bucket(&rest), peak = read_bucket(&rest);
	struct hits *hits = is_direct ? use_hits(rest + 1) : NULL;
	struct meter *meter = is_direct ? &hits->meter : named_meter(rest + 1);

	rte_spinlock_lock(&meter->lock);
	if (adding) {
		meter->committed = committed;
		meter->peak = peak;
	}
	meter->lines += adding ? 1 : -1;
	rte_spinlock_unlock(&meter->lock);
	if (hits && !adding) {
		hits->rows--;
		release_hits(hits);
	}
}

/* Call it for the added lines first, so that a meter whose rates change is never without any. */
static void change_meters(struct lines changed, bool adding)
{
	for (int is_direct = 0; is_direct < 2; is_direct++) {
		struct lines lines = lines_of(is_direct ? "%entryMeter" : "%meter", changed);
		for (size_t i = 0; i < lines.count; i++)
			change_meter(lines.line[i], is_direct, adding);
	}
}
