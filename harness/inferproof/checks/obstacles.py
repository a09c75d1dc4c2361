"""The two ways in which a check ends without its evidence."""


class Unsupported(Exception):
    """The endpoint clearly refuses the feature. Ends the check."""


class Inconclusive(Exception):
    """The check cannot get its evidence; the message says what would settle it. Ends the check."""
