"""P4ProgramSets."""
