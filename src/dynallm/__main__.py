"""`python -m dynallm`."""

from dynallm.cli import main

main()
