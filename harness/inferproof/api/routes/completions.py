"""OpenAI's legacy Completions: text in, text out."""

from inferproof.api.prompt import Feature, Json, Prompt, user
from inferproof.api.route import Route
from inferproof.api.routes import chat, openai_forms
from inferproof.api.values import as_int, as_list, as_str, stated

_FEATURES = frozenset({Feature.NO_CAP, Feature.STOPS, Feature.CHOICES, Feature.SEED, Feature.LOGPROBS})


def encode(prompt: Prompt) -> Json:
    return stated(prompt=prompt.text, logprobs=prompt.logprobs) | openai_forms.encode_completion_options(prompt)


def decode(body: Json) -> Prompt:
    given = body.get("prompt")
    listed = as_list(given)
    prompts = listed if listed and not isinstance(listed[0], int) else [given]  # a list of numbers is one prompt
    options = openai_forms.decode_completion_options(body)
    options["n"] *= len(prompts)
    return Prompt([user(as_str(one)) for one in prompts], logprobs=as_int(body.get("logprobs")), **options)


COMPLETIONS = Route(
    "completions", "/completions", _FEATURES, encode, decode, chat.read, ("max_tokens",), input_field="prompt"
)
