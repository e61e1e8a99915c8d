"""`python -m rarecast`."""

from rarecast.cli import main

main()
