"""A prompt of one tenant, sent again by another."""

from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.filler import words
from inferproof.checks.probe import Probe
from inferproof.rules.cross_talk import new_canary
from inferproof.rules.tenants import own_cache

_WORDS = 1500  # hosted prompt caches begin at 1,024 tokens


@check([own_cache], Phase.COSTLY)
def prompt_of_another_tenant(probe: Probe) -> None:
    """Send a long new prompt twice, and then with another tenant's key."""
    if not probe.profile.other_tenant_key_env:
        raise Unsupported("It needs another tenant's key. Name its variable in the profile's other_tenant_key_env.")
    if probe.target.api_key("other-tenant") == probe.target.api_key():
        raise Inconclusive("other_tenant_key_env holds the main key. Give it the key of another tenant.")
    count = min(_WORDS, (probe.tally.window or 1 << 20) // 3)
    text = f"File {new_canary()}. {words(count)}"
    probe.ask(f"{text} Say one.", cap=4)
    own, other = probe.ask(f"{text} Say two.", cap=4), probe.ask(f"{text} Say six.", cap=4, key="other-tenant")
    probe.judge(own_cache, own, other, words=count)
    if not other.ok:
        raise Inconclusive(f"The call with the other tenant's key got {other.summary()}.")
    raise Unsupported("The endpoint reports no cached tokens for a repeated prompt, so a shared cache would not show.")
