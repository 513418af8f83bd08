"""`python -m roofline` is the `roofline` command."""

from ._command import main

main()
