"""Writers for each file format, and the routing of results to them."""
