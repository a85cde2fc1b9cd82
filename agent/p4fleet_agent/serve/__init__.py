"""What the agent answers: P4Runtime and the other streams, P4Requests, HTTP and metrics."""
