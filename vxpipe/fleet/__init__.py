"""Jobs of many files or cameras: resuming them, and running them on Ray."""
