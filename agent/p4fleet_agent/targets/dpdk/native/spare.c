#include "spare.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_launch.h>
#include <rte_lcore.h>

enum { PATIENCE_MILLISECONDS = 90000, MAX_FILES = 64 };

struct order {
	char text[16384];
	int files[MAX_FILES];
	unsigned file_count;
};

/* Returns whether it came whole. */
static bool receive_order(int connection, struct order *order)
{
	for (size_t length = 0; length < 4 || strcmp(order->text + length - 4, "end\n");) {
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(order->files))];
		struct iovec rest = {order->text + length, sizeof(order->text) - 1 - length};
		struct msghdr message = {
			.msg_iov = &rest, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
		ssize_t more = recvmsg(connection, &message, 0);
		if (more <= 0)
			return false;
		length += more;
		struct cmsghdr *descriptors = CMSG_FIRSTHDR(&message);
		if (descriptors) {
			order->file_count = (descriptors->cmsg_len - CMSG_LEN(0)) / sizeof(int);
			memcpy(order->files, CMSG_DATA(descriptors), order->file_count * sizeof(int));
		}
	}
	return true;
}

/* A copy, as through the descriptor the program could change the file in the cache. */
static void copy_to_artifact(int from, const char *name)
{
	char path[512];
	ssize_t copied;

	snprintf(path, sizeof(path), "/artifact/%s", name);
	int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0555);
	while ((copied = sendfile(to, from, NULL, 1 << 30)) > 0)
		;
	if (copied < 0 || close(to))
		err(1, "cannot take %s", name);
}

static int move_to_cpu(void *number)
{
	rte_cpuset_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(atoi(number), &cpus);
	return rte_thread_set_affinity(&cpus);
}

static void move_core(unsigned core, char *cpu)
{
	bool is_own = core == rte_lcore_id();

	if (is_own ? move_to_cpu(cpu) : rte_eal_remote_launch(move_to_cpu, cpu, core) || rte_eal_wait_lcore(core))
		errx(1, "cannot move core %u to CPU %s", core, cpu);
}

/* For ps, and in its own messages. */
static void take_name(const char *path)
{
	program_invocation_short_name = strdup(basename(path));
	prctl(PR_SET_NAME, program_invocation_short_name);
	strncpy(program_invocation_name, path, strlen(program_invocation_name));
}

/* Returns whether it is to run now. */
static bool obey(struct order *order)
{
	unsigned files = 0, cores_moved = 0;
	char *rest = order->text;
	const char *path = NULL;

	for (char *line; strcmp(line = strsep(&rest, "\n"), "end");) {
		const char *word = strsep(&line, " ");
		if (line && !strcmp(word, "file") && files < order->file_count)
			copy_to_artifact(order->files[files++], line);
		else if (line && !strcmp(word, "set"))
			putenv(strdup(line));
		else if (line && !strcmp(word, "cpu"))
			move_core(cores_moved++, line);
		else if (line && !strcmp(word, "run"))
			path = line;
		else
			errx(1, "cannot obey \"%s\"", word);
	}
	if (path)
		take_name(path);
	return path;
}

void wait_for_program(void)
{
	const char *path = getenv("P4FLEET_SPARE");
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (!path)
		return;
	strncpy(address.sun_path, path, sizeof(address.sun_path) - 1);
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 4))
		err(1, "cannot serve %s", path);
	for (bool has_program = false; !has_program;) {
		struct order order = {0};
		if (!poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, PATIENCE_MILLISECONDS))
			errx(0, "the agent is gone, and so nobody needs this spare");
		int connection = accept(listener, NULL, NULL);
		if (receive_order(connection, &order)) {
			has_program = obey(&order);
			send(connection, "ok\n", 3, MSG_NOSIGNAL);
		}
		while (order.file_count)
			close(order.files[--order.file_count]);
		close(connection);
	}
	close(listener);
}
