"""A misspelt id in `known_failures` would accept nothing, in silence."""

from inferproof.rules.catalogue import all_rules
from inferproof.target.profile import Profile
from inferproof_base.errors import ConfigError
from inferproof_base.files import suggest


def validate_known_failures(profile: Profile) -> None:
    """An id without a dot names a fault scenario, which may be in a file of the user's."""
    unknown = [entry.id for entry in profile.known_failures if "." in entry.id and entry.id not in all_rules()]
    if unknown:
        from inferproof.chaos.invariants import all_invariants

        for name in (name for name in unknown if name not in all_invariants()):
            advice = suggest(name, [*all_rules(), *all_invariants()])
            raise ConfigError(f"known_failures lists {name!r}, which is not a rule.", fix=advice)
