"""OpenVX's functions, grouped by subject, and the few others that graphs need beside them."""
