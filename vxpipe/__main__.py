"""`python -m vxpipe`."""

from vxpipe.cli.main import main

main()
