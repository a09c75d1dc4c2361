"""POST /v1/moderations"""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference.call import Call, Json
from inferproof_reference.config import Prices
from inferproof_reference.gateway import validation
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.postprocess.moderation import Verdict
from inferproof_reference.routes.operation import Operation

# Clients read these by name, so they are always present, beside the classifier's own.
STANDARD_CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
)
SOME = Field(min_length=1, max_length=validation.MAX_INPUTS)


class TextPart(validation.Shape):
    type: Literal["text"]
    text: str


class ModerationRequest(validation.Shape):
    input: str | Annotated[list[str], SOME] | Annotated[list[TextPart], SOME]
    model: str = ""


class Moderations(Operation):
    def __init__(self, call: Call, body: Json) -> None:
        given = validation.check(validation.without_nulls(body), ModerationRequest).input
        items: Sequence[str | TextPart] = [given] if isinstance(given, str) else given
        texts = [item if isinstance(item, str) else item.text for item in items]
        self._call, self._texts = call, texts if isinstance(items[0], str) else ["".join(texts)]  # parts are one input

    async def answer(self, pipeline: Pipeline) -> Json:
        call = self._call
        call.model = pipeline.classifier.name
        async with pipeline.meter.running(call, Prices(), 0):
            await call.clock.delay("postprocess")
            verdicts = await pipeline.classifier.classify(self._texts)
            call.clock.lap("postprocess")
        return {"id": f"modr-{call.token}", "model": call.model, "results": [_result(each) for each in verdicts]}


def _result(verdict: Verdict) -> Json:
    scores = dict.fromkeys(STANDARD_CATEGORIES, 0.0) | verdict.scores
    return {
        "flagged": bool(verdict.flagged),
        "categories": {name: name in verdict.flagged for name in scores},
        "category_scores": scores,
        "category_applied_input_types": {name: ["text"] if name in verdict.scores else [] for name in scores},
    }
