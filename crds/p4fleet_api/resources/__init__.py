"""What is stored on the API server: our resources, their conditions, and the heartbeat."""
