"""A sweep that ends without an answer, through no fault in its input."""


class SweepFailed(RuntimeError):
    """Its folder is intact."""
