"""A plugin that vLLM loads: its `hermes` parser, mended. A vLLM that cannot load it goes on with its own."""

from typing import Any

from vllm.tool_parsers import ToolParserManager
from vllm.tool_parsers.hermes_tool_parser import Hermes2ProToolParser

from inferproof_reference.engines.vllm.call_markup import escape_end_tags


class MendedHermes(Hermes2ProToolParser):
    def extract_tool_calls(self, model_output: str, *args: Any, **kwargs: Any) -> Any:
        return super().extract_tool_calls(escape_end_tags(model_output), *args, **kwargs)

    def _extract_tool_call_jsons(self, text: str) -> Any:
        return super()._extract_tool_call_jsons(escape_end_tags(text))


ToolParserManager.register_module("hermes", module=MendedHermes, force=True)
