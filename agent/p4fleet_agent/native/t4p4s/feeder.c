/* Stands in for a controller: sends the agent's entries, and sees that they reach the tables whole. */
#include <ctype.h>
#include <err.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
	MAX_MESSAGE = 2048,
	FIRST_KEY_BYTE = 272,     /* Where that is in a message that adds an entry. */
	WINDOW = 128,             /* Entries under way: fewer than there are slots for their keys. */
	TABLE_CHANGE_PAUSE = 200, /* Microseconds that the switch sleeps after each change of a table ... */
	START_POLL = 10000,       /* ... and between looks at whether its controller is done. */
	LOOKUP_GRACE = 20,        /* Microseconds; a lookup takes under one. */
};

/* t4p4s's control plane keeps only one byte of a header field of up to 32 bits, pads keys that its
 * data plane packs, and miscounts prefixes. So that one byte carries the number of a slot here, and
 * the slot's key and prefix take its place where t4p4s calls DPDK. */
static struct slot {
	unsigned prefix;
	union {
		unsigned char key[128];
		uint32_t key32;
	};
} slots[256];

static int peer; /* Our end of the connection, unless the switch has a controller of t4p4s's. */
static unsigned unconfirmed;
static sem_t confirmations;
static atomic_bool loading;
static __thread bool is_main_thread;

/* The switch confirms nothing, but that pause shows that an entry is in. It lets lookups leave the
 * copy of the table that is written next, so a shorter one serves, and before the first frame none. */
int usleep(useconds_t microseconds)
{
	if (is_main_thread && microseconds == START_POLL)
		microseconds = TABLE_CHANGE_PAUSE;
	if (peer && !is_main_thread && microseconds == TABLE_CHANGE_PAUSE) {
		leave_forwarding_cpu();
		sem_post(&confirmations);
		if (loading)
			return 0;
		prctl(PR_SET_TIMERSLACK, 1);
		microseconds = LOOKUP_GRACE;
	}
	return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000L}, NULL);
}

static const char *await_confirmations(unsigned down_to)
{
	for (; unconfirmed > down_to; unconfirmed--)
		if (sem_timedwait(&confirmations, &(struct timespec){.tv_sec = time(NULL) + 10}))
			return unconfirmed = 0, "t4p4s did not take an entry";
	return NULL;
}

static bool is_applying_entry(void)
{
	return peer && !is_main_thread; /* The main thread adds the program's const entries. */
}

int32_t rte_hash_add_key(const void *table, const unsigned char *key)
{
	return REAL(rte_hash_add_key)(table, is_applying_entry() ? slots[*key].key : key);
}

int rte_lpm_add(void *table, uint32_t key, uint8_t prefix, uint32_t value)
{
	struct slot *slot = is_applying_entry() ? &slots[key & 0xFF] : NULL;
	return REAL(rte_lpm_add)(table, slot ? slot->key32 : key, slot ? slot->prefix : prefix, value);
}

int rte_lpm6_add(void *table, const unsigned char *key, uint8_t prefix, uint32_t value)
{
	struct slot *slot = is_applying_entry() ? &slots[*key] : NULL;
	return REAL(rte_lpm6_add)(table, slot ? slot->key : key, slot ? slot->prefix : prefix, value);
}

static ssize_t from_hex(const char *hex, unsigned char *bytes, ssize_t room)
{
	ssize_t length = 0;

	for (; isxdigit(hex[0]) && isxdigit(hex[1]) && length < room; hex += 2)
		bytes[length++] = (hex[0] % 16 + (hex[0] > '9') * 9) << 4 | (hex[1] % 16 + (hex[1] > '9') * 9);
	return length;
}

/* A line is: IDENTITY PREFIX KEY MESSAGE, the last two in hex. A default has "-" for a key. */
static const char *send_entry(const char *line)
{
	static uint8_t next_slot;
	struct slot *slot = &slots[next_slot];
	unsigned char message[MAX_MESSAGE];
	int key_at = 0, message_at = 0;

	*slot = (struct slot){0};
	sscanf(line, "%*s %u %n%*s %n", &slot->prefix, &key_at, &message_at);
	ssize_t length = from_hex(line + message_at, message, sizeof(message));
	if (from_hex(line + key_at, slot->key, sizeof(slot->key)))
		message[FIRST_KEY_BYTE] = next_slot++;
	if (write(peer, message, length) != length)
		return "the switch has closed its control connection";
	unconfirmed++;
	return await_confirmations(WINDOW);
}

static const char *keep_entry(const char *line)
{
	(void)line; /* It cannot delete. An entry with the same key follows, or the agent relaunches. */
	return NULL;
}

static const char *finish(const char *failure)
{
	return failure ? failure : await_confirmations(0);
}

static void *serve_entries(void *unused)
{
	static const struct entry_sink sink = {keep_entry, send_entry, finish};
	static const unsigned char initialized[8] = {1, 5, 0, 8};
	char digest[MAX_MESSAGE];

	loading = true;
	follow_entries(&sink);
	loading = false;
	if (write(peer, initialized, sizeof(initialized)) < 0)
		err(1, "starting the switch");
	while (read(peer, digest, sizeof(digest)) > 0) /* Nobody listens to digests. */
		;
	return unused;
}
