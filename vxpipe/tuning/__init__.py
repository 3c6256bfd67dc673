"""`vxpipe tune`: finds the fastest settings that keep a pipeline's answers."""
