"""Our switch on DPDK's SWX pipeline, for a .spec or for P4 through p4c-dpdk."""
