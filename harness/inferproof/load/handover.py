"""The private folder through which inferproof and the Locust that it started talk to each other."""

import mmap
import os
import struct
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from inferproof.results.load import LoadResult

FOLDER_VARIABLE = "INFERPROOF_LOAD_FOLDER"
PROFILE_VARIABLE = "INFERPROOF_LOAD_PROFILE"  # a profile can hold secrets, so it is never an argument or a file
_SPEND = struct.Struct("qq")  # requests and tokens


class RunSummary(BaseModel):
    result: LoadResult | None = None
    spent_requests: int = 0
    spent_tokens: int = 0
    problems: list[str] = []


class Handover:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = folder / "plan.json"
        self.stop = folder / "stop"  # holds the seconds that calls in flight may still take
        self.status = folder / "status"
        self.outcomes = folder / "outcomes.jsonl"  # filled only if it exists at the start
        self.checkpoint = folder / "checkpoint.json"  # the result so far, in case Locust dies
        self.summary = folder / "summary.json"

    def spend_writer(self) -> Callable[[int, int], object]:
        """A worker writes its spend before each call leaves, so that none is lost if it is killed."""
        path = self.folder / f"spend-{os.getpid()}"
        path.write_bytes(bytes(_SPEND.size))
        with path.open("r+b") as file:
            shared = mmap.mmap(file.fileno(), 0)
        return lambda requests, tokens: _SPEND.pack_into(shared, 0, requests, min(tokens, 1 << 62))

    def spent(self) -> tuple[int, int]:
        """Requests and tokens. A call that never ended counts for all that it reserved."""
        shares = [_SPEND.unpack(data) for path in self.folder.glob("spend-*") if (data := path.read_bytes())]
        return sum(requests for requests, _ in shares), sum(tokens for _, tokens in shares)
