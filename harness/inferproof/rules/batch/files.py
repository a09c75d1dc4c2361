"""The list of files, and the records of a batch's result files."""

from inferproof.api.exchange import Exchange
from inferproof.rules.batch.jobs import body_of
from inferproof.rules.fields import Positive, fields, misfit, one_of
from inferproof.rules.outcomes import judge_served
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage


@rule(
    "batch.file-list",
    SHOULD,
    "`GET /files` has uploads and result files but no deleted one, and obeys `purpose`, `limit` and `after`.",
    why="Clients find results and clean up by the list, so files that it lacks are lost and are kept for ever.",
    source=spec("GET /files"),
    stage=Stage.BILLING,
    explained_by=("batch.result-files", "batch.file-deleted"),
    repeat=Repeat.NOTHING,
    optional=True,
)
def file_list(
    page: Exchange, *related: Exchange, own: list[str], size: int, owed: list[str], barred: list[str], limit: int
) -> Judgement:
    """The page's body is withheld, as it names the account's other files. Of its `size` entries, `own` are ours."""
    where = f"GET {page.request.path}"
    if not page.accepted:
        return Broken(f"an answer to {where}", f"HTTP {page.status}, twice")
    if size > limit:
        return Broken(f"no more than {limit} in {where}", f"{size} files")
    if stray := [name for name in barred if name in own]:
        return Broken(f"{where} leaves out {shown(stray)}", "it is listed")
    missing = [name for name in owed if name not in own]
    return expect(not missing, f"{shown(missing)} in {where}", f"{size} other files, and no further page")


@rule(
    "batch.result-record",
    SHOULD,
    "Where an upload's record can be fetched, so can an output file's, with its `id`, a size and `batch_output`.",
    why="Clients look a file up before they download it, and fail there or take it for empty.",
    source=spec("GET /files/{file_id} and OpenAIFile"),
    stage=Stage.BILLING,
    explained_by=("batch.file", "batch.result-files"),
    repeat=Repeat.NOTHING,
    optional=True,
)
def result_record(of_upload: Exchange, of_output: Exchange, *, file_id: str) -> Judgement:
    if not of_upload.ok:
        return None
    if not of_output.ok:
        return judge_served(of_output, "a request for the output file's record")
    owed = fields(id=one_of(file_id), object=one_of("file"), purpose=one_of("batch_output"), bytes=Positive)
    return misfit(body_of(of_output), owed, "the output file's record") or HELD
