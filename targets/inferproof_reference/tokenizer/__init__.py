"""Stage 3: counting a prompt's tokens, and refusing what does not fit before the engine is called."""

from inferproof_reference.tokenizer.counter import Counter
from inferproof_reference.tokenizer.loading import load_counter
from inferproof_reference.tokenizer.window import check_window, fit_prompt

__all__ = ["Counter", "check_window", "fit_prompt", "load_counter"]
