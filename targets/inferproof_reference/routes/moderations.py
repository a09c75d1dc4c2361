"""POST /v1/moderations"""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from inferproof_reference import pictures
from inferproof_reference.call import Call, Json
from inferproof_reference.config import Prices
from inferproof_reference.gateway import validation
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.postprocess.moderation import Verdict
from inferproof_reference.routes.chat_request import ImageUrl
from inferproof_reference.routes.operation import Operation

# Clients read these by name, so they are always present, beside the classifier's own.
STANDARD_CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
)
SOME = Field(min_length=1, max_length=validation.MAX_INPUTS)


class Part(validation.Shape):
    type: Literal["text", "image_url"]
    text: str | None = None
    image_url: ImageUrl | None = None


class ModerationRequest(validation.Shape):
    input: str | Annotated[list[str], SOME] | Annotated[list[Part], SOME]
    model: str = ""


class Moderations(Operation):
    def __init__(self, call: Call, body: Json) -> None:
        given = validation.check(validation.without_nulls(body), ModerationRequest).input
        items: Sequence[str | Part] = [given] if isinstance(given, str) else given
        parts = [item for item in items if isinstance(item, Part)]
        for index, part in enumerate(parts):
            validation.require(part, f"input[{index}]", part.type)
        self._call, self._urls = call, [part.image_url.url for part in parts if part.image_url]
        pictures.open_pictures([(url, "input") for url in self._urls])
        joined = "".join(part.text or "" for part in parts)  # parts are one input
        self._texts = [joined] if parts else [item for item in items if isinstance(item, str)]

    async def answer(self, pipeline: Pipeline) -> Json:
        call = self._call
        call.model = pipeline.classifier.name
        async with pipeline.meter.running(call, Prices(), 0):
            await call.clock.delay("postprocess")
            verdicts = await pipeline.classifier.classify(self._texts)
            seen = [await pipeline.classifier.classify_picture(url, "input") for url in self._urls]
            call.clock.lap("postprocess")
        return {"id": f"modr-{call.token}", "model": call.model, "results": [_result(each, seen) for each in verdicts]}


def _result(text: Verdict, images: list[Verdict]) -> Json:
    scores, kinds = dict.fromkeys(STANDARD_CATEGORIES, 0.0), dict[str, set[str]]()
    for kind, verdict in [("text", text), *(("image", image) for image in images)]:
        for name, score in verdict.scores.items():
            scores[name] = max(score, scores.get(name, 0.0))
            kinds.setdefault(name, set()).add(kind)
    flagged = text.flagged.union(*(image.flagged for image in images))
    return {
        "flagged": bool(flagged),
        "categories": {name: name in flagged for name in scores},
        "category_scores": scores,
        "category_applied_input_types": {name: sorted(kinds.get(name, ())) for name in scores},
    }
