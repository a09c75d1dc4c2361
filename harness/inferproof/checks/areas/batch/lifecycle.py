"""One batch that runs to its end, and one that is cancelled."""

from urllib.parse import quote

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange, Request
from inferproof.api.routes import CHAT
from inferproof.api.values import as_str
from inferproof.checks.areas.batch.client import Batch, BatchClient, open_client, order
from inferproof.checks.areas.batch.file_list import list_after_deletion, list_files
from inferproof.checks.check import Unsupported, check
from inferproof.checks.filler import words
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.checks.side_routes import path_of
from inferproof.rules.batch import files, jobs, results
from inferproof.rules.batch.jobs import OVER, body_of
from inferproof.rules.catalogue import rules_in
from inferproof.rules.outcomes import declined

_CAP = 8
# Neither the order of the ids nor that of the lines is the order of the lengths.
_ADDED_WORDS = {"b-2": 20, "10": 40, "ü 東/1": 0}
_INVALID_ID = "invalid"
_LINES_TO_CANCEL = (6, 40)


@check(rules_in(jobs, results, files))
def batches(probe: Probe) -> None:
    """Run a small batch with one invalid line, cancel another, list them, and delete their files."""
    with open_client(probe) as client:
        batch, ids = _run(probe, client)
        if batch.status == "completed":
            _read(probe, client, batch, ids)
            probe.judge(jobs.record, batch.created, batch.last, client.cancel(batch))
        elif batch.status in OVER:
            errors = str(body_of(batch.last).get("errors"))[:200]
            probe.inconclusive(f"A valid batch ended as {batch.status!r} ({errors}).", jobs.record, *rules_in(results))
        else:
            reason = f"The batch was cancelled, unfinished after {client.wait_s:.0f} s. --thorough waits 5 minutes."
            probe.inconclusive(reason, jobs.record, *rules_in(results))
        _cancel(probe, client, None if batch.status in OVER else batch)
        _turn_pages(probe, client)
        file_id = as_str(body_of(batch.uploaded).get("id"))
        described = probe.send(Request.get(path_of("files", file_id)))
        probe.judge(jobs.file, batch.uploaded, described, client.download(file_id), content=batch.content)
        _find_results(probe, batch, file_id, described)
        deletion = client.delete(file_id)
        if declined(deletion):
            probe.unsupported(f"The endpoint refuses to delete the file ({deletion.summary()}).", jobs.file_deleted)
        probe.judge(jobs.file_deleted, deletion, client.download(file_id, legal=False))
        list_after_deletion(probe, deletion, file_id)
        unknown = {
            "an unknown batch": Request.get("/batches/batch_0123abcd"),
            "an unknown file's record": Request.get("/files/file-0123abcd"),
            "an unknown file": order("file-0123abcd"),
        }
        for what, request in unknown.items():
            probe.judge(jobs.unknown_refused, send_invalid(probe, request), what=what)


def _run(probe: Probe, client: BatchClient) -> tuple[Batch, list[str]]:
    prompts = {name: f"{LONG_ANSWER}\n{words(size)}" for name, size in _ADDED_WORDS.items()}
    valid = {name: probe.on(CHAT).build(prompt, cap=_CAP).json for name, prompt in prompts.items()}
    invalid = {_INVALID_ID: probe.on(CHAT).build([], cap=_CAP).json}
    # A server may turn down the whole batch for its invalid line.
    for bodies in (invalid | valid, valid):
        if batch := client.submit(bodies):
            client.wait(batch)
            if batch.status != "failed":
                break
    if batch is None:
        raise Unsupported(f"The endpoint refuses a batch for this model ({client.refusal}).")
    return batch, list(bodies)


def _read(probe: Probe, client: BatchClient, batch: Batch, ids: list[str]) -> None:
    batch.downloads += map(client.download, batch.result_files)
    evidence = (batch.last, *batch.downloads)
    probe.judge(results.result_files, *evidence)
    probe.judge(results.custom_ids, *evidence, ids=ids)
    probe.judge(results.counts, *evidence, ids=ids)
    cap = probe.on(CHAT).build(LONG_ANSWER, cap=_CAP).cap or _CAP  # raised, where the model has a floor
    probe.judge(results.own_results, *evidence, by_length=sorted(_ADDED_WORDS, key=_ADDED_WORDS.__getitem__), cap=cap)
    probe.inconclusive("The batch gave no `request_counts`.", results.counts)
    probe.inconclusive("It needs two successful lines with usage.", results.own_results)


def _find_results(probe: Probe, batch: Batch, upload: str, described: Exchange) -> None:
    if not (batch.downloads and all(one.ok for one in batch.downloads)):
        probe.inconclusive("It needs a completed batch whose results can be downloaded.", *rules_in(files))
        return
    if declined(described):
        probe.unsupported(f"The endpoint gives no file's record ({described.summary()}).", files.result_record)
    elif output := as_str(body_of(batch.last).get("output_file_id")):
        probe.judge(files.result_record, described, probe.send(Request.get(path_of("files", output))), file_id=output)
    list_files(probe, batch.last, upload, batch.result_files)


def _cancel(probe: Probe, client: BatchClient, running: Batch | None) -> None:
    body = probe.on(CHAT).build(LONG_ANSWER, cap=48).json
    for lines in _LINES_TO_CANCEL:
        batch = running or client.submit({f"line-{at}": body for at in range(lines)})
        if batch is None:
            return
        cancellation = client.cancel(batch)
        if cancellation.status in (404, 405, 501):
            probe.unsupported(f"The endpoint refuses to cancel ({cancellation.summary()}).", jobs.cancel)
            return
        if cancellation.ok:
            probe.judge(jobs.batch_object, batch.created, cancellation)
            batch.last = cancellation
        client.wait(batch)
        if probe.judge(jobs.cancel, cancellation, batch.last) is not None:
            return
        if batch.status not in OVER:
            probe.inconclusive(
                f"It was still {batch.status!r} after {client.wait_s:.0f} s. Try --thorough.", jobs.cancel
            )
            return
        running = None
    probe.inconclusive("Each batch was over before it could be cancelled.", jobs.cancel)


def _turn_pages(probe: Probe, client: BatchClient) -> None:
    """Only as far as this run's own batches reach, since the others are the account's data."""
    if len(client.batch_ids) < 2:
        probe.inconclusive("It needs two batches, and the first was not over in time. Try --thorough.", jobs.pages)
        return
    pages = [probe.send(Request.get("/batches?limit=1"))]
    if declined(pages[0]):
        probe.unsupported(f"The endpoint does not list batches ({pages[0].summary()}).", jobs.pages)
    if (ids := jobs.listed_ids(pages[0])) and ids[0] in client.batch_ids:
        pages.append(probe.send(Request.get(f"/batches?limit=1&after={quote(ids[0], safe='')}")))
    probe.judge(jobs.pages, *pages)
