"""What all of p4c's compilers share: the tree of a program, and the faults of their front end."""
