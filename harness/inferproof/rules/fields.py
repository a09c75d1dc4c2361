"""Comparing a JSON object with the fields that it owes. Pydantic judges them, strictly; other fields are allowed."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, GetPydanticSchema, TypeAdapter, ValidationError, with_config
from pydantic_core import core_schema
from typing_extensions import TypedDict

from inferproof.rules.rule import Broken, shown

Shape = TypeAdapter[Any]
_YEAR_5000_S = 10**11  # today, counted in milliseconds, lies far beyond


def called(description: str) -> GetPydanticSchema:
    """What a finding says, in place of the name of the Python type or of the constraint."""
    return GetPydanticSchema(
        lambda kind, schema_of: core_schema.custom_error_schema(
            schema_of(kind), "shape", custom_error_message=description
        )
    )


Name = Annotated[str, Field(min_length=1), called("a string that is not empty")]
Index = Annotated[int, Field(ge=0), called("an integer from 0")]
Positive = Annotated[int, Field(gt=0), called("an integer above 0")]
UnixTime = Annotated[int, Field(ge=0, lt=_YEAR_5000_S), called("whole Unix seconds")]
Seconds = Annotated[float, Field(ge=0, lt=_YEAR_5000_S), called("Unix seconds")]
Object = Annotated[dict[Any, Any], called("an object")]
Filled = Annotated[dict[Any, Any], Field(min_length=1), called("an object that is not empty")]
Objects = Annotated[list[dict[Any, Any]], called("a list of objects")]


def one_of(*values: Any) -> Any:
    """`Literal`, for values that are not written out."""
    return Literal[values]


def optional(kind: Any) -> Any:
    """It may also be null or absent."""
    return NotRequired[kind | None]


def fields(**kinds: Any) -> Shape:
    strict = with_config(ConfigDict(strict=True, defer_build=True))
    return TypeAdapter(strict(TypedDict("Fields", kinds)))  # type: ignore[operator]


def misfit(body: dict[str, Any], owed: Shape | None, where: str) -> Broken | None:
    """The first field that is not of its type."""
    try:
        if owed:
            owed.validate_python(body)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name = str(error["loc"][0])
        if name not in body:
            return Broken(f"`{name}` in {where}", f"no `{name}` in {shown(body)}")
        kind = error["msg"].removeprefix("Input should be ")
        return Broken(f"`{name}` in {where} is {kind}", f"`{name}` is {shown(body[name])}")
    return None
