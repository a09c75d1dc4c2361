"""The results of a batch. Each rule takes its last state, then the downloads of its result files."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.values import as_dict, as_int, as_list, as_str, parse_json
from inferproof.rules.batch.jobs import body_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

_GUIDE = "OpenAI's batch guide: https://developers.openai.com/api/docs/guides/batch"


def lines_of(downloads: Sequence[Exchange], file_id: object = None) -> list[Json]:
    chosen = [one for one in downloads if file_id is None or unquote(one.request.path) == f"/files/{file_id}/content"]
    return [
        as_dict(parse_json(line)) for one in chosen if one.accepted for line in one.body.split(b"\n") if line.strip()
    ]


def _file(last: Exchange, downloads: Sequence[Exchange], name: str) -> list[Json]:
    return lines_of(downloads, body_of(last).get(name) or "")


def answer_of(line: Json) -> Json:
    return as_dict(as_dict(line.get("response")).get("body"))


def _succeeded(line: Json) -> bool:
    choices = as_list(answer_of(line).get("choices"))
    completion = bool(choices) and all(as_dict(as_dict(choice).get("message")) for choice in choices)
    return as_dict(line.get("response")).get("status_code") == 200 and completion and not line.get("error")


def _says_why(line: Json) -> bool:
    return bool(line.get("error")) or (as_int(as_dict(line.get("response")).get("status_code")) or 0) >= 400


@rule(
    "batch.result-files",
    MUST,
    "A completed batch has its successes in the output file and its failures in the error file, as JSON lines.",
    why="Clients read answers from one file and retry what is in the other.",
    source=spec("Batch.output_file_id and Batch.error_file_id"),
    stage=Stage.BILLING,
    explained_by=("batch.object",),
    repeat=Repeat.NOTHING,
)
def result_files(last: Exchange, *downloads: Exchange) -> Judgement:
    batch = body_of(last)
    if batch.get("status") != "completed":
        return None
    if not downloads:
        return Broken("an output_file_id or an error_file_id", "neither")
    if refused := next((one for one in downloads if one.refused), None):
        return Broken("the content of a file that the batch names", refused.summary())
    for name, fits, what in (("output", _succeeded, "a 200 with a completion"), ("error", _says_why, "an error")):
        for line in _file(last, downloads, f"{name}_file_id"):
            if not (as_str(line.get("custom_id")) and fits(line)):
                return Broken(f"a custom_id and {what} in each line of the {name} file", shown(line, 300))
    return HELD if all(one.accepted for one in downloads) else None


@rule(
    "batch.custom-ids",
    SHOULD,
    "Each `custom_id` comes back once, in any order.",
    why="A request's result is missing or doubled, and nothing says so.",
    source=_GUIDE,
    stage=Stage.BILLING,
    explained_by=("batch.result-files",),
    repeat=Repeat.NOTHING,
)
def custom_ids(last: Exchange, *downloads: Exchange, ids: list[str]) -> Judgement:
    if body_of(last).get("status") != "completed" or not all(one.accepted for one in downloads):
        return None
    returned = [as_str(line.get("custom_id")) for line in lines_of(downloads)]
    return expect(Counter(returned) == Counter(ids), f"{shown(ids)}, once each", shown(returned))


@rule(
    "batch.counts",
    MUST,
    "On completion, `request_counts` has every request, and agrees with the two files.",
    why="Clients judge by the counts whether anything is left to retry.",
    source=spec("BatchRequestCounts", derived=True),
    stage=Stage.BILLING,
    explained_by=("batch.object", "batch.result-files"),
    repeat=Repeat.NOTHING,
)
def counts(last: Exchange, *downloads: Exchange, ids: list[str]) -> Judgement:
    stated = as_dict(body_of(last).get("request_counts"))
    if body_of(last).get("status") != "completed" or not stated:
        return None
    done, failed = (as_int(stated.get(name)) or 0 for name in ("completed", "failed"))
    if not stated.get("total") == done + failed == len(ids):
        return Broken(f"completed + failed = total = {len(ids)}", shown(stated))
    if len(lines_of(downloads)) != len(ids):
        return HELD  # lost lines are another rule's finding
    written = len(_file(last, downloads, "output_file_id"))
    return expect(done == written, f"{written} completed, as in the output file", shown(stated))


@rule(
    "batch.own-results",
    MUST,
    "The result under a `custom_id` answers that request, within its `max_tokens`.",
    why="Answers are filed under the wrong records, or cost more than was allowed.",
    source=_GUIDE,
    stage=Stage.BILLING,
    explained_by=("batch.result-files", "batch.custom-ids"),
    repeat=Repeat.NOTHING,
)
def own_results(last: Exchange, *downloads: Exchange, by_length: list[str], cap: int) -> Judgement:
    """`by_length` has the ids of the valid requests, from the shortest prompt to the longest."""
    usages = {as_str(line.get("custom_id")): as_dict(answer_of(line).get("usage")) for line in lines_of(downloads)}
    sizes = {name: size for name in by_length if (size := as_int(usages.get(name, {}).get("prompt_tokens")))}
    if len(sizes) < 2:
        return None
    if list(sizes.values()) != sorted(set(sizes.values())):
        return Broken("prompt_tokens that rise, as these prompts do in length", shown(sizes))
    most = max(as_int(usages[name].get("completion_tokens")) or 0 for name in sizes)
    return expect(most <= cap, f"at most {cap} completion tokens", str(most))
