"""What nodes say to each other and what it means, as `docs/reference/protocol.md` specifies it.

Nothing here does I/O or reads a clock.
"""
