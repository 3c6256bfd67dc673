"""Models, the providers that run them, and their sessions."""
