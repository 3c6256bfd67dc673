"""Sources that do not wait: cameras, network streams, pipes, and frames that are pushed."""
