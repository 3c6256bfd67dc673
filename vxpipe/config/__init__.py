"""Pipeline files: YAML to graphs, with line numbers, and back."""
