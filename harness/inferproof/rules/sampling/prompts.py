"""What becomes of a prompt: all of it is read, however it is written, and each one of a list is answered."""

import re

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.prompt import Feature
from inferproof.api.routes import COMPLETIONS
from inferproof.api.values import as_list, as_str
from inferproof.rules import sources
from inferproof.rules.outcomes import judge_read, prompt_tokens
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.scope import MISREAD, has_reasoning, is_completion
from inferproof.vocabulary import Stage

_LEGACY_SCHEMA = sources.spec("CreateCompletionRequest")
_LEGACY_DEFAULT_CAP = 16
_TEMPLATE_SLACK = 3  # tokens that a chat template may put around a part


@rule(
    "sampling.whole-prompt",
    MUST,
    "Every message and every part of a conversation reaches the model, as its token count shows.",
    why="An instruction or an earlier turn that is dropped changes the answer, and no error shows it.",
    source=sources.ACCEPTED,
    stage=Stage.TOKENIZER,
    needs=(Feature.ROLES,),
)
def whole_prompt(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    return judge_read(short, long, where, words)


@rule(
    "sampling.suffix",
    SHOULD,
    "An accepted `suffix` reaches the model, as its token count shows.",
    why="An editor that asks for the middle of a file gets text that does not lead up to the rest.",
    source=sources.spec("CreateCompletionRequest.suffix"),
    stage=Stage.TOKENIZER,
    optional=True,
    on=(COMPLETIONS,),
)
def suffix(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    return judge_read(short, long, where, words)


@rule(
    "sampling.same-prompt",
    MUST,
    "Equivalent ways of writing a prompt give the model the same prompt, as its token count shows.",
    why="A list of parts that is read as a string, or text decoded wrongly, shows the model what nobody wrote.",
    source=sources.ACCEPTED,
    stage=Stage.TOKENIZER,
    explained_by=("sampling.whole-prompt",),
    repeat=Repeat.CONFIRMS,
)
def same_prompt(plain: Exchange, variant: Exchange, *, change: str) -> Judgement:
    usual, found = prompt_tokens(plain), prompt_tokens(variant)
    if not (usual and found):
        return None
    return expect(abs(found - usual) <= _TEMPLATE_SLACK, f"{usual} prompt tokens with {change} too", str(found))


@rule(
    "sampling.same-answer",
    SHOULD,
    "Where the endpoint is repeatable, a conversation that two routes count alike gets the same answer on both.",
    why="One route reorders the prompt, changes a setting or edits the text, so its clients get other answers.",
    source=sources.ACCEPTED,
    stage=Stage.GATEWAY,
    explained_by=(*MISREAD, "sampling.reasoning-apart", "sampling.control-tokens"),
    repeat=Repeat.CONFIRMS,
    optional=True,
    needs=(Feature.ROLES,),
)
def same_answer(reference: Exchange, own: Exchange) -> Judgement:
    alike = (
        prompt_tokens(own)
        and prompt_tokens(own) == prompt_tokens(reference)
        and has_reasoning(own) == has_reasoning(reference)
    )
    # The routes may have different floors for the cap, and trim differently.
    texts = [one.reply.text.strip().rstrip("\ufffd") for one in (reference, own)]
    if not (alike and all(texts)):
        return None
    same = max(texts, key=len).startswith(min(texts, key=len))
    return expect(same, f"{shown(texts[0])}, as on {reference.request.path}", shown(texts[1]))


@rule(
    "sampling.characters",
    SHOULD,
    "Characters beyond ASCII that the model repeats come back as themselves.",
    why="Text in most languages is unreadable when bytes are decoded token by token, or in the wrong encoding.",
    source=sources.spec("ChatCompletionResponseMessage.content", derived=True),
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
    optional=True,
)
def characters(exchange: Exchange, *, dictated: str) -> Judgement:
    """A model can write stray bytes by itself, so only a faithful copy with the damage in place counts."""
    text = exchange.reply.text if exchange.answered else ""
    wide = {character for character in dictated if not character.isascii()}
    if sum(character.encode().decode("latin-1") in text for character in wide) > 1:
        return Broken(shown(dictated), f"UTF-8 read as Latin-1: {shown(text)}")
    pattern = "".join(f"(?:{one}|\ufffd{{1,4}})" if one in wide else re.escape(one) for one in dictated)
    copy = re.search(pattern, text)
    if copy is None:
        return None
    damaged = len(re.findall("\ufffd+", copy[0])) > 1
    return Broken(shown(dictated), shown(copy[0])) if damaged else HELD


@rule(
    "sampling.echo",
    MUST,
    "On the legacy route a choice starts with its own prompt when `echo` is true, and only then.",
    why="Scoring harnesses cut the prompt off by its length, and so cut off the answer or keep the prompt.",
    source=sources.spec("CreateCompletionRequest.echo"),
    stage=Stage.POSTPROCESS,
    explained_by=("sampling.choices", "sampling.shape", "streaming.chunk-shape", "streaming.new-text"),
    optional=True,
    on=(COMPLETIONS,),
)
def echo(exchange: Exchange) -> Judgement:
    """The prompts must be longer than the cap lets the model repeat."""
    request = exchange.request
    if not is_completion(exchange) or len(exchange.reply.choices) != request.choice_count:
        return None
    prompts = [as_str(one) for one in as_list(request.json["prompt"]) or [request.json["prompt"]]]
    wanted = request.json.get("echo") is True
    for position, choice in enumerate(exchange.reply.choices):
        prompt = prompts[position * len(prompts) // request.choice_count]
        # A tokenizer's start marker or leading space may come back with the prompt.
        if wanted and not (0 <= choice.text.find(prompt) <= 24 and choice.text.count(prompt) == 1):
            return Broken(f"choice {choice.index} starts with {shown(prompt, 60)}, once", shown(choice.text))
        if wanted and request.json.get("max_tokens") == 0 and not choice.text.rstrip().endswith(prompt):
            return Broken("only the prompt, as `max_tokens` is 0", shown(choice.text))
        if not wanted and prompt in choice.text and len(prompt.split()) > 2 * (request.cap or len(prompt)):
            return Broken("only the completion", shown(choice.text))
    return HELD if wanted else None


@rule(
    "sampling.prompt-order",
    MUST,
    "Given a list of prompts, each choice answers the prompt at its index.",
    why="Batch jobs match answers to prompts by index, and so file them under the wrong one.",
    source=sources.spec("CreateCompletionRequest.prompt", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("sampling.choices",),
    repeat=Repeat.CONFIRMS,
    optional=True,
    on=(COMPLETIONS,),
)
def prompt_order(together: Exchange, *alone: Exchange) -> Judgement:
    """Batching can change a text, so only one that is another prompt's answer is held against the endpoint."""
    answers = [one.reply.text for one in alone if one.answered]
    if not is_completion(together) or len(set(answers) - {""}) != len(alone):
        return None
    texts = [choice.text for choice in together.reply.choices]
    if len(texts) != together.request.choice_count:
        return None
    owed = [answers[position * len(answers) // len(texts)] for position in range(len(texts))]
    for position, text in enumerate(texts):
        if text != owed[position] and text in answers:
            return Broken(f"choice {position} answers its own prompt", f"it answers prompt {answers.index(text)}")
    return HELD if texts == owed else None


@rule(
    "sampling.legacy-default-cap",
    SHOULD,
    "On the legacy route `max_tokens` defaults to 16.",
    why="A caller that leaves it out expects a few tokens, and pays for up to a whole window.",
    source=_LEGACY_SCHEMA,
    stage=Stage.DECODE,
    explained_by=("streaming.new-text", "sampling.echo"),
    optional=True,
    on=(COMPLETIONS,),
)
def legacy_default_cap(exchange: Exchange) -> Judgement:
    reply = exchange.reply
    if not exchange.accepted or exchange.ending not in (Ending.COMPLETE, Ending.LEFT):
        return None
    # Chunks can split a token, but a token does not hold several words.
    words = len(reply.text.split())
    counted = reply.counts.completion
    if words > _LEGACY_DEFAULT_CAP + 4 and (counted or words) > _LEGACY_DEFAULT_CAP:
        return Broken(f"at most {_LEGACY_DEFAULT_CAP} tokens", f"{words} words or more")
    return HELD if reply.finish_reason == "length" and counted <= _LEGACY_DEFAULT_CAP + 1 else None
