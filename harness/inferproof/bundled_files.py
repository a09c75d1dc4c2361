"""Where the shipped profiles, scenarios and locustfile are."""

from pathlib import Path


def bundled(name: str) -> Path:
    """A data file or folder that stands at the top of a checkout and inside the package in a wheel."""
    package = Path(__file__).parent
    installed = package / "bundled" / name
    return installed if installed.exists() else package.parents[1] / name
