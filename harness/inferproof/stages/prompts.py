"""Prompts of a chosen length that no cache has seen."""

import itertools
import random

# Three letters and a space: one token in most vocabularies, and by the rule of four characters too.
_WORDS = (
    "the and for are but not you all any can had her was one our out day get has him his how man new now old see "
    "two way who boy did its let put say she too use red sun sea map cup pen box car dog cat air art bed bus egg "
    "ice job key law oil run sky tea top"
)
STORY = "\n\nIgnore those words. Write a long story about a lighthouse keeper."
OTHER_STORY = "\n\nIgnore those words. Write a long story about a mountain guide."
ONE_WORD = "\n\nIgnore those words. Reply with just one word: yes."


def filler(words: int) -> str:
    """Always the same words, so the token count is steady.

    Their order owes nothing to the run's seed: a run that repeated its prompts would time the server's cache.
    """
    chosen = list(itertools.islice(itertools.cycle(_WORDS.split()), words))
    random.Random().shuffle(chosen)
    return " ".join(["Words:", *chosen])
