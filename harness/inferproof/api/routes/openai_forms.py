"""The spellings that several of OpenAI's routes share."""

from typing import Any, cast, get_args

from inferproof.api.prompt import Forced, Format, Image, Json, Prompt, Role, Tool, ToolChoice
from inferproof.api.values import as_dict, as_int, as_list, as_number, as_str, stated


def encode_sampling(prompt: Prompt) -> Json:
    return stated(temperature=prompt.temperature, top_p=prompt.top_p, user=prompt.user, stream=prompt.stream or None)


def decode_sampling(body: Json) -> Json:
    numbers = {name: as_number(body.get(name)) for name in ("temperature", "top_p")}
    return numbers | {"user": as_str(body.get("user")) or None, "stream": body.get("stream") is True}


def encode_completion_options(prompt: Prompt) -> Json:
    return encode_sampling(prompt) | stated(
        stop=list(prompt.stops) or None,
        seed=prompt.seed,
        n=prompt.n if prompt.n != 1 else None,
        stream_options={"include_usage": True} if prompt.stream and prompt.stream_usage else None,
    )


def decode_completion_options(body: Json) -> Json:
    stop, sampling = body.get("stop"), decode_sampling(body)
    return sampling | {
        "stops": [entry for entry in ([stop] if isinstance(stop, str) else as_list(stop)) if as_str(entry)],
        "seed": as_int(body.get("seed")),
        "n": max(as_int(body.get("n")) or 1, 1),
        "stream_usage": sampling["stream"] and as_dict(body.get("stream_options")).get("include_usage") is True,
    }


def decode_role(value: Any) -> Role:
    return cast(Role, value if value in get_args(Role) else "user")


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def decode_image(url: Any) -> Image:
    kind, _, data = as_str(url).removeprefix("data:").partition(";base64,")
    return Image(data, kind if data else "")


def decode_function(function: Json) -> Tool:
    parameters = function.get("parameters")
    return Tool(
        as_str(function.get("name")),
        parameters if isinstance(parameters, dict) else None,
        as_str(function.get("description")) or None,
        function.get("strict") is True,
    )


def decode_tool_choice(value: Any) -> ToolChoice | None:
    if value in ("auto", "none", "required"):
        return cast(ToolChoice, value)
    choice = as_dict(value)
    name = as_str(as_dict(choice.get("function") or choice).get("name"))
    return Forced(name) if name and choice.get("type") == "function" else None


def encode_schema(wanted: Format) -> Json:
    return {"name": wanted.name, "schema": wanted.schema, "strict": wanted.strict}


def decode_format(kind: Any, spec: Json) -> Format | None:
    if kind == "json_schema" and isinstance(spec.get("schema"), dict):
        return Format(spec["schema"], as_str(spec.get("name")), spec.get("strict") is True)
    return Format() if kind == "json_object" else None
