"""Op declarations, graphs, and verify."""
