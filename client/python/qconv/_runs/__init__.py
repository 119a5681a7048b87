"""One run: its request, the ways in which that is sent, and its result."""
