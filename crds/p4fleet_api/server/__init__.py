"""What controller and agent share as long-running servers. None of it knows a resource."""
