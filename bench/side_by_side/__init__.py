"""Runs botrys beside its peers on the same input, checks that they agree, and prints the ratios."""
