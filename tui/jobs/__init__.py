"""The forms of the jobs that take more than one key press. Pages open them."""
