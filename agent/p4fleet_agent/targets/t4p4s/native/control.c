/* The switch connects once, over TCP, to a controller that listens on every address. Here that
 * becomes a Unix socket inside the sandbox, so no port is open and switches cannot mix theirs up.
 * At its other end is t4p4s's own controller, which has this preloaded too, or else a stand-in.
 */
#include <err.h>
#include <netdb.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	LISTENER = 3,    /* The controller inherits its socket as this descriptor. */
	DIGEST = 110,    /* A message's second byte ... */
	DIGEST_NAME = 8, /* ... and where its name then is. */
	START_POLL = 10000, /* Microseconds between the switch's looks at whether its controller is done. */
};

static int controlled; /* The switch's end of the connection, if it has a controller of t4p4s's. */
static __thread bool is_main_thread;

static void *exit_with_controller(void *pid)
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
	pthread_create(&thread, NULL, exit_with_controller, (void *)(intptr_t)pid);
}

static void *stand_in_for_controller(void *connection)
{
	static const unsigned char initialized[8] = {1, 5, 0, 8};
	char digest[2048];

	if (write((intptr_t)connection, initialized, sizeof(initialized)) < 0)
		err(1, "starting the switch");
	while (read((intptr_t)connection, digest, sizeof(digest)) > 0) /* Nobody listens to digests. */
		;
	return NULL;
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
		pthread_create(&thread, NULL, stand_in_for_controller, (void *)(intptr_t)accept(listener, NULL, NULL));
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

/* The sandbox has no /etc/hosts, and the address is not used. */
struct hostent *gethostbyname(const char *name)
{
	(void)name;
	return REAL(gethostbyname)("127.0.0.1");
}

int usleep(useconds_t microseconds)
{
	return REAL(usleep)(is_main_thread && microseconds == START_POLL ? 200 : microseconds);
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
