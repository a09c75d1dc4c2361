"""How running code tells the user what it is doing. It never prints; the command line decides how to show it."""


class Progress:
    """Silent by default."""

    def status(self, text: str) -> None:
        """What is happening now; replaced by the next status."""

    def note(self, text: str) -> None:
        """A line that stays on the screen."""
