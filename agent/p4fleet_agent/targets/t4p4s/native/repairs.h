/* Comes first in every file of the switch.
 *
 * It makes weak each function of t4p4s's that glue.c replaces. Of two weak definitions the linker
 * takes the first, and glue.c is linked first. It includes nothing, as it precedes _GNU_SOURCE.
 */
#pragma once

/* The switch is a shared library, and shows nothing else. */
__attribute__((visibility("default"))) int main(int argc, char **argv);

#pragma weak core_is_working
#pragma weak exact_create
#pragma weak free_packet
#pragma weak GET32
#pragma weak get_portid
#pragma weak get_queue_count
#pragma weak init_storage
#pragma weak lpm_lookup
#pragma weak main_loop_rx_group
#pragma weak MODIFY32_T4P4S_ORDER
#pragma weak send_packet
#pragma weak t4p4s_pre_launch
#pragma weak tx_burst_queue_drain

/* These only for a program that is repaired: one for v1model that does not assign egress_port. */
#pragma weak drop_packet
#pragma weak mark_to_drop
#pragma weak process_packet
#pragma weak ternary_create
#pragma weak ternary_lookup
