"""Carries out what P4Runtime clients ask of a program, on whichever of its switches forwards."""
