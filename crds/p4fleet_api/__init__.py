"""The resources of p4fleet, and the API access that controller, agent and CLI share."""
