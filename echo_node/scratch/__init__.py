"""Throw-away nodes and a repository for them, which the demo and the self-test share."""
