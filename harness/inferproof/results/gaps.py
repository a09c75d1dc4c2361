"""What the user asked for and the run could not measure. A run with a gap is Incomplete, unless something failed."""

from pydantic import BaseModel, Field

HIGHER_PLAN = "Use a key with a higher limit."


class Gap(BaseModel):
    cause: str = Field(description="One sentence: what was not measured, and why.")
    cure: str = Field(description="One sentence: what to change so that it is.")

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}".strip()
