/* Digests, for a P4Runtime client or for a controller of t4p4s's. The agent's line for one that a client wants is
 * "%digest NUMBER". */

static volatile bool is_wanted[DIGEST_COUNT + 1];

static void set_wanted_digests(struct lines held)
{
	for (unsigned number = 0; number < DIGEST_COUNT; number++) {
		char line[32];
		sprintf(line, "%%digest %u", number);
		is_wanted[number] = find_line(line, held);
	}
}

static void tell_client(unsigned number, const uint8_t *sample, unsigned length)
{
	char line[32 + 2 * length], *end = line + sprintf(line, "digest %u ", number);

	for (const uint8_t *byte = sample; byte < sample + length; byte++) {
		*end++ = "0123456789abcdef"[*byte >> 4];
		*end++ = "0123456789abcdef"[*byte & 15];
	}
	*end = 0;
	pass_line_to_client(line);
}

#ifndef T4P4S_NO_CONTROL_PLANE
/* t4p4s has 1,000 buffers for both ways, and hangs once digests have taken them all. To prevent that it would put the
 * core to sleep after each digest. Here those over this rate are left out. */
static struct meter to_controller = {.lines = 1, .peak = {.rate = 200, .burst = 256, .tokens = 256}};
static bool has_controller;

__attribute__((constructor)) static void look_for_controller(void)
{
	has_controller = getenv("P4FLEET_CONTROLLER");
}

static void tell_controller(const char *type, const struct part *parts, const uint8_t *sample)
{
	enum { MAX_FIELDS = 11 }; /* What fits one of its buffers. */
	unsigned count = 0;

	while (parts[count].width)
		count++;
	ctrl_plane_digest digest = count > MAX_FIELDS || colour_of(&to_controller, 1) == RED ? NULL : create_digest(bg, (char *)type);

	for (const struct part *part = parts; digest && part->width; sample += (part++->width + 7) / 8) {
		uint8_t value[sizeof(bits)];
		put_key(value, read_bits(sample, -part->width % 8, part->width), part->width);
		add_digest_field(digest, part->is_little_endian ? value : (void *)sample, part->width);
	}
	if (digest)
		send_digest(bg, digest, 0);
}
#endif

void report_digest(unsigned number, const char *type, const struct part *parts, const uint8_t *sample, unsigned length)
{
	if (is_wanted[number])
		tell_client(number, sample, length);
#ifndef T4P4S_NO_CONTROL_PLANE
	if (has_controller)
		tell_controller(type, parts, sample);
#endif
}
