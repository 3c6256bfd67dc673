"""Functions from a graph to one that computes the same."""
