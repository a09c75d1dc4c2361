"""What a valid request looks like. Fields that no route names are ignored."""

import functools
from typing import Annotated, Any, Literal, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from inferproof_reference.call import Json
from inferproof_reference.refusals import ApiError, invalid

MAX_CHOICES = 128
MAX_INPUTS = 2048
REMEMBERED_SCHEMA_BYTES = 32 << 10
SAMPLING_OPTIONS = {"temperature", "top_p", "top_k", "min_p", "repetition_penalty", "min_tokens", "ignore_eos"}
CHOICE_OPTIONS = ("seed", "presence_penalty", "frequency_penalty", "logit_bias")

Cap = Annotated[int, Field(ge=1, le=2**31)]
Stop = Annotated[str, Field(min_length=1, max_length=4096)]
NonEmpty = Annotated[str, Field(min_length=1)]
Effort = Annotated[str, Field(max_length=32)]  # engines have levels of their own, but no count covers this text
FunctionName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Metadata = Annotated[
    dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]], Field(max_length=16)
]
TokenIds = Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], Field(min_length=1, fail_fast=True)]
Inputs = (
    NonEmpty
    | Annotated[list[NonEmpty], Field(min_length=1, max_length=MAX_INPUTS)]
    | TokenIds
    | Annotated[list[TokenIds], Field(min_length=1, max_length=MAX_INPUTS)]
)


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, extra="ignore", defer_build=True)


class StreamOptions(Shape):
    include_usage: bool | None = None


class Sampling(Shape):
    """The fields that every generating route shares."""

    model: NonEmpty
    stream: bool = False
    stream_options: StreamOptions | None = None
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    top_k: int = Field(0, ge=-1, lt=2**31)
    user: str = ""
    # Extensions that the open engines share.
    min_p: float = Field(0, ge=0, le=1)
    repetition_penalty: float = Field(1, gt=0, le=10)
    min_tokens: int = Field(0, ge=0, lt=2**31)
    ignore_eos: bool = False


class Choices(Sampling):
    """The fields that chat and legacy completions share."""

    n: int = Field(1, ge=1, le=MAX_CHOICES)
    stop: Stop | Annotated[list[Stop], Field(max_length=4)] | None = None
    seed: int = Field(0, ge=-(2**63), lt=2**63)
    presence_penalty: float = Field(0, ge=-2, le=2)
    frequency_penalty: float = Field(0, ge=-2, le=2)
    logit_bias: dict[Annotated[str, Field(pattern=r"^[0-9]{1,9}$")], Annotated[float, Field(ge=-100, le=100)]] = Field(
        default_factory=dict
    )

    @property
    def include_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    @property
    def stops(self) -> tuple[str, ...]:
        return (self.stop,) if isinstance(self.stop, str) else tuple(self.stop or ())


class Function(Shape):
    name: FunctionName
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class Tool(Shape):
    type: Literal["function"]
    function: Function


ShapeT = TypeVar("ShapeT", bound=Shape)


def without_nulls(body: Json) -> Json:
    """Null and absent mean the same."""
    return {name: value for name, value in body.items() if value is not None}


def check(body: Json, shape: type[ShapeT], place: str = "") -> ShapeT:
    """`place` is where `body` stands in the request, if it is only a part."""
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        raise _explain(error, body, place) from None


def missing(param: str) -> ApiError:
    return invalid(f"Missing required parameter: {param!r}.", param, "missing_required_parameter")


def require(shape: Shape, place: str, *names: str) -> None:
    for name in names:
        if getattr(shape, name) is None:
            raise missing(f"{place}.{name}")


def options_in(body: Json, *more: str) -> Json:
    """What goes on to the engine. Its other fields could get round the count, the window or the filter."""
    return {name: value for name, value in body.items() if name in SAMPLING_OPTIONS or name in more}


def refuse_unsupported(body: Json, *names: str) -> None:
    for name in names:
        if body.get(name):
            raise invalid(f"Unsupported parameter: {name!r} is not supported here.", name, "unsupported_parameter")


def split_inputs(inputs: Any) -> list[Any]:
    """A text, token ids, or a list of either, as a list."""
    return [inputs] if isinstance(inputs, str) or isinstance(inputs[0], int) else list(inputs)


def check_schema(schema: Json, param: str) -> None:
    """Engines answer a broken schema with a 500, or ignore it, so it is refused here."""
    text = orjson.dumps(schema)
    problem = _schema_problem(text) if len(text) <= REMEMBERED_SCHEMA_BYTES else _schema_problem.__wrapped__(text)
    if problem:
        raise invalid(f"Invalid JSON Schema in {param!r}: {problem}", param, "invalid_schema")


@functools.lru_cache(maxsize=256)  # checking takes milliseconds, and clients send the same tools with every turn
def _schema_problem(text: bytes) -> str | None:
    import jsonschema  # slow to import, and most calls carry no schema

    schema = orjson.loads(text)
    try:
        validator: Any = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        validator.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        return error.message[:300]
    except (TypeError, AttributeError, ValueError, RecursionError):
        return "it cannot be read as a schema."
    return None


def _explain(error: ValidationError, body: Json, place: str) -> ApiError:
    # A union reports every alternative. The one that got furthest, with the right type, is what the caller meant.
    details = error.errors(include_url=False, include_input=False)[:50]
    first = [detail for detail in details if detail["loc"][:1] == details[0]["loc"][:1]]
    detail = max(first, key=lambda item: (len(item["loc"]), not item["type"].endswith("_type")))
    param, value = place, body
    for part in detail["loc"]:
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and isinstance(part, int)):
            param += f"[{part}]" if isinstance(part, int) else f".{part[:64]}"
            value = value[part]
    if detail["type"] == "missing":
        return missing(f"{param}.{detail['loc'][-1]}".lstrip("."))
    param = param.lstrip(".")
    code = "invalid_type" if detail["type"].endswith("_type") else "invalid_value"
    return invalid(f"Invalid {param!r}: {detail['msg']}.", param, code)
