/* Comes first in every file of the switch.
 *
 * It makes weak each function of t4p4s's that glue.c replaces. Of two weak definitions the linker
 * takes the first, and glue.c is linked first. It includes nothing, as it precedes _GNU_SOURCE.
 */
#pragma once
#pragma GCC system_header /* Or clang warns in each file of the functions that are not in it. */

/* The switch is a shared library, and shows nothing else. */
__attribute__((visibility("default"))) int main(int argc, char **argv);

#pragma weak core_is_working
#pragma weak ctrl_add_table_entry
#pragma weak ctrl_setdefault
#pragma weak do_handle_packet
#pragma weak exact_create
#pragma weak get_portid
#pragma weak get_queue_count
#pragma weak init_memories
#pragma weak init_storage
#pragma weak init_table_default_actions
#pragma weak lpm_lookup
#pragma weak main_loop_post_rx
#pragma weak main_loop_rx_group
#pragma weak t4p4s_pre_launch
#pragma weak ternary_create
#pragma weak ternary_lookup
#pragma weak tx_burst_queue_drain
