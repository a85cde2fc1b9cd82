"""All that a program holds: the manifest's entries, the clients', and the cells of its switch."""
