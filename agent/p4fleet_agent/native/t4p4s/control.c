/* Preloaded into a t4p4s switch, and into its controller if it has one.
 *
 * The switch connects once, over TCP, to a controller that listens on every address. Here that
 * becomes a Unix socket inside the sandbox, so no port is open and switches cannot mix theirs up.
 * At its other end is t4p4s's own controller, or else a thread that sends the agent's entries.
 */
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <err.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../entries.h"

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

enum {
	LISTENER = 3, /* The controller inherits its socket as this descriptor. */
	MAX_MESSAGE = 2048,
	DIGEST = 110,             /* A message's second byte ... */
	DIGEST_NAME = 8,          /* ... and where its name then is. */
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

static int peer;       /* Our end of the connection, if the entries are the agent's. */
static int controlled; /* The switch's end, if they are a controller's. */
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

static void *outlive_controller(void *pid)
{
	int status;

	waitpid((intptr_t)pid, &status, 0);
	errx(1, "the controller has ended, with status %#x", status);
}

static void start_controller(char *command, int listener)
{
	char *argv[64] = {0};
	pthread_t thread;

	for (int n = 0; n < 63 && command; n++)
		argv[n] = strsep(&command, " ");
	pid_t pid = fork();
	if (!pid) {
		dup2(listener, LISTENER);
		for (int fd = LISTENER + 1; fd < 4096; fd++)
			close(fd);
		execv(argv[0], argv);
		_exit(127);
	}
	pthread_create(&thread, NULL, outlive_controller, (void *)(intptr_t)pid);
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	struct sockaddr_un path = {AF_UNIX, "/tmp/control"};
	char *controller = getenv("P4FLEET_CONTROLLER");
	pthread_t thread;

	if (address.__sockaddr__->sa_family != AF_INET)
		return REAL(connect)(fd, address, size);
	int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
	if (REAL(bind)(listener, &path, sizeof(path)) || listen(listener, 1) ||
	    REAL(connect)(client, &path, sizeof(path)) || dup2(client, fd) < 0)
		err(1, "cannot make the control connection");
	is_main_thread = true;
	if (controller) {
		start_controller(strdup(controller), listener);
		controlled = fd;
	} else {
		sem_init(&confirmations, 0, 0);
		peer = accept(listener, NULL, NULL);
		pthread_create(&thread, NULL, serve_entries, NULL);
	}
	return close(listener) | close(client);
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	if (address.__sockaddr__->sa_family != AF_INET)
		return REAL(bind)(fd, address, size);
	setlinebuf(stdout); /* This is the controller, whose log should not lag. */
	return dup2(LISTENER, fd) < 0 ? -1 : 0;
}

/* The switch names a digest after its P4 type, as in mac_learn_digest_t. t4p4s's controllers know
 * the names without that ending, and would learn nothing. */
ssize_t write(int fd, const void *data, size_t length)
{
	if (controlled && fd == controlled && length > DIGEST_NAME && ((const char *)data)[1] == DIGEST) {
		char *name = (char *)data + DIGEST_NAME, *end = name + strnlen(name, length - DIGEST_NAME);
		if (end - name > 2 && !memcmp(end - 2, "_t", 2))
			end[-2] = 0;
	}
	return syscall(SYS_write, fd, data, length);
}

/* t4p4s's thread pool can miss a wake-up, and the switch then waits for its controller for ever. A
 * waiter may wake for no reason, so each does: soon at first, then once a second. */
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	static __thread long patience = 250000;
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + patience) / 1000000000;
	until.tv_nsec = (until.tv_nsec + patience) % 1000000000;
	if (pthread_cond_timedwait(condition, mutex, &until) && patience < 500000000)
		patience *= 2;
	return 0;
}

/* The sandbox has no /etc/hosts, and the address is not used. */
struct hostent *gethostbyname(const char *name)
{
	(void)name;
	return REAL(gethostbyname)("127.0.0.1");
}

/* t4p4s gives every exact table 1,024 slots, whatever its size, and drops what does not fit. */
struct hash_parameters { /* How DPDK's struct rte_hash_parameters begins. */
	const char *name;
	uint32_t entries;
};

void *rte_hash_create(struct hash_parameters *parameters)
{
	FILE *file = fopen("/artifact/largest-exact-table", "r");
	unsigned size;

	if (file && fscanf(file, "%u", &size) == 1 && strstr(parameters->name, "_exact_")) {
		size = 2 * (size < 100000 ? size : 100000); /* A cuckoo hash fails before it is full. */
		parameters->entries = size > parameters->entries ? size : parameters->entries;
	}
	if (file)
		fclose(file);
	return REAL(rte_hash_create)(parameters);
}
