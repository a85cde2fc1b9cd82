/* PCI ports. Their driver moves the frames, counts them, and knows the state of the link. */
#pragma once
#include <stdint.h>
#include <stdio.h>

/* A device receives as soon as it has started, when the tables are still empty. Call before any core forwards. */
void close_pci_ports(void);
void open_pci_ports(void);

/* Prints "pci ADDRESS RECEIVED SENT" for each and the drops that only they know, and adds the others to `drops`. */
void print_pci_counts(FILE *out, uint64_t drops[]);

/* Prints the address of each whose link is down. */
void print_pci_ports_without_carrier(FILE *out);
