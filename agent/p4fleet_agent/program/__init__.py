"""One program's life: its worker, the next step, its status and its latency."""
