"""The verdict on an agent client, on one of its routes."""

from typing import Literal

from pydantic import BaseModel, Field

LEFT_OUT = "The options of this run leave it out."


class ClientResult(BaseModel):
    id: str
    name: str = Field(default="", description="With the version that the verdict is about.")
    route: str
    verdict: Literal["works", "breaks", "unknown"]
    rules: list[str] = Field(default=[], description="The rules that break it.")
    silent: bool = Field(default=False, description="It breaks without raising an error.")
    reason: str | None = Field(default=None, description="What breaks it, or why the verdict is unknown.")
    required: bool = Field(default=False, description="The profile requires it to work.")

    @property
    def subject(self) -> str:
        return f"{self.id}@{self.route}"

    @property
    def left_out(self) -> bool:
        return self.reason == LEFT_OUT
