"""Op declarations, the registry, graphs, and verify."""
