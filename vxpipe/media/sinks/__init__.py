"""Where results go: files, servers and screens."""
