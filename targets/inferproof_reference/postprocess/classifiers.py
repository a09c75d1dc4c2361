"""The classifiers that score text: a Hugging Face model in this process, or a /v1/moderations endpoint."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import orjson

from inferproof_base.errors import ConfigError, SetupError
from inferproof_base.files import suggest
from inferproof_reference.call import Json
from inferproof_reference.config import Moderation
from inferproof_reference.credentials import bearer
from inferproof_reference.postprocess.moderation import Classifier, Verdict, unscreenable
from inferproof_reference.postprocess.phrases import PhraseRules
from inferproof_reference.refusals import ApiError, unavailable

# Apache-2.0, BERT-base in size, and scores six kinds of abuse independently, as /v1/moderations does.
DEFAULT_MODEL = "unitary/toxic-bert"
MAX_WINDOW_TOKENS = 512
OVERLAP_TOKENS = 64
TEXTS_PER_REQUEST = 32


def open_classifier(settings: Moderation, session: aiohttp.ClientSession) -> Classifier:
    if settings.classifier == "model":
        return ModelClassifier(settings)
    return UrlClassifier(settings, session) if settings.classifier == "url" else PhraseRules(settings.phrases)


class ModelClassifier(Classifier):
    """A long text is scored in overlapping windows, so nothing can hide beyond the model's length."""

    def __init__(self, settings: Moderation) -> None:
        self.name, self._threshold = settings.model or DEFAULT_MODEL, settings.threshold
        try:
            from transformers import AutoModelForSequenceClassification, AutoTokenizer

            self._tokenizer = AutoTokenizer.from_pretrained(self.name)
            self._model = AutoModelForSequenceClassification.from_pretrained(self.name).eval()
        except ImportError:
            raise SetupError(
                "A moderation model needs transformers and torch.", fix="Install the 'moderation' extra."
            ) from None
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            fix = "Name a Hugging Face text-classification model, or its folder."
            raise ConfigError(f"Cannot load moderation.model: {reason}", got=repr(self.name), fix=fix) from None
        known: list[str] = [label for _, label in sorted(self._model.config.id2label.items())]
        self._independent = self._model.config.problem_type == "multi_label_classification" or len(known) == 1
        self._columns = {label: known.index(label) for label in self._harmful(settings.labels, known)}
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="classifier")

    def _harmful(self, labels: list[str] | None, known: list[str]) -> list[str]:
        if not labels and not self._independent:
            fix = f"List the harmful ones in moderation.labels. The model has: {', '.join(known)}."
            raise ConfigError("The moderation model picks one label for every text, harmless ones too.", fix=fix)
        for label in labels or ():
            if label not in known:
                raise ConfigError("moderation.labels: no such label.", got=repr(label), fix=suggest(label, known))
        return labels or known

    async def classify(self, texts: list[str]) -> list[Verdict]:
        loop = asyncio.get_running_loop()
        return [await loop.run_in_executor(self._thread, self._judge, text) for text in texts]

    def _judge(self, text: str) -> Verdict:
        import torch

        length = min(self._tokenizer.model_max_length, MAX_WINDOW_TOKENS)
        windows = self._tokenizer(
            text,
            truncation=True,
            max_length=length,
            stride=min(OVERLAP_TOKENS, length // 4),
            return_overflowing_tokens=True,
        )
        with torch.inference_mode():
            logits = torch.cat([self._model(torch.tensor([ids])).logits for ids in windows["input_ids"]])
        highest = (logits.sigmoid() if self._independent else logits.softmax(-1)).amax(0).tolist()
        scores = {label: highest[column] for label, column in self._columns.items()}
        return Verdict(scores, frozenset(label for label, score in scores.items() if score >= self._threshold))


class UrlClassifier(Classifier):
    """Fails closed: without a verdict, nothing is let through."""

    def __init__(self, settings: Moderation, session: aiohttp.ClientSession) -> None:
        self.name, self._settings, self._session = settings.model or "remote", settings, session
        self._url = f"{(settings.url or '').removesuffix('/moderations')}/moderations"
        self._headers = bearer(settings.api_key_env, "moderation.api_key_env")

    async def classify(self, texts: list[str]) -> list[Verdict]:
        verdicts: list[Verdict] = []
        for start in range(0, len(texts), TEXTS_PER_REQUEST):
            verdicts += await self._verdicts(texts[start : start + TEXTS_PER_REQUEST], None)
        return verdicts

    async def classify_picture(self, url: str, param: str) -> Verdict:
        picture = {"type": "image_url", "image_url": {"url": url}}
        return (await self._verdicts([picture], unscreenable("images", param)))[0]

    async def _verdicts(self, inputs: Sequence[str | Json], if_refused: ApiError | None) -> list[Verdict]:
        try:
            return await self._ask(inputs, if_refused)
        except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError, AttributeError):
            message = "The content filter gave no verdict. Try again shortly."
            raise unavailable(message, "moderation_unavailable", "postprocess") from None

    async def _ask(self, inputs: Sequence[str | Json], if_refused: ApiError | None) -> list[Verdict]:
        body = orjson.dumps({"input": inputs} | ({"model": self._settings.model} if self._settings.model else {}))
        async with (
            asyncio.timeout(self._settings.timeout_s),
            self._session.post(self._url, data=body, headers=self._headers, allow_redirects=False) as reply,
        ):
            if if_refused and reply.status in (400, 422):
                raise if_refused
            results = orjson.loads(await reply.read())["results"]
        verdicts = []
        for _, result in zip(inputs, results, strict=True):
            flagged = {name for name, hit in result["categories"].items() if hit}
            if labels := self._settings.labels:
                flagged &= set(labels)
            elif result["flagged"] and not flagged:
                flagged = {"flagged"}
            scores = {name: float(score or 0) for name, score in result["category_scores"].items()}
            verdicts.append(Verdict(dict.fromkeys(flagged, 1.0) | scores, frozenset(flagged)))
        return verdicts
