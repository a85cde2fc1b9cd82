"""The P4Runtime service, on a program's `Runtime`. It loads gRPC, so nothing imports it until a client comes."""

API_VERSION = "1.4.1"
