"""The `vxpipe` command."""
