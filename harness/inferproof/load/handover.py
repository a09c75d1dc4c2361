"""The private folder through which inferproof and the Locust that it started talk to each other."""

from pathlib import Path

from pydantic import BaseModel

from inferproof.results.load import LoadResult

FOLDER_VARIABLE = "INFERPROOF_LOAD_FOLDER"
PROFILE_VARIABLE = "INFERPROOF_LOAD_PROFILE"  # a profile can hold secrets, so it is never an argument or a file


class Ending(BaseModel):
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
        self.ending = folder / "ending.json"
