/* A spare is a switch that has started before its program is known. It waits on a Unix socket of its own,
 * at the path in P4FLEET_SPARE. As on the channel, a request ends in "end" and is answered with "ok".
 * These are its lines:
 *
 *   file NAME        the next of the descriptors that came with the request is this file of the artifact
 *   set NAME=VALUE   a variable that only the program's launch would have had
 *   cpu NUMBER       where the next core is to run
 *   run PATH         the last line: go on, as if started from this path
 *
 * A request with no lines only says that the agent is still there. A spare that hears nothing for 90 s ends.
 */
#pragma once

/* Call once all is done that needs no program. Returns at once in a switch that is no spare. */
void wait_for_program(void);
