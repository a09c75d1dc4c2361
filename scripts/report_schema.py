"""Writes docs/report.schema.json from the models: python -m scripts.report_schema"""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from inferproof.results.report import Report

SCHEMA = Path(__file__).parents[1] / "docs" / "report.schema.json"


class _AsStored(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        """What has no value is left out of the file, not null."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """A default is a matter for the reader; the release's number would also change the file each time."""
        return self.generate_inner(schema["schema"])


def schema() -> str:
    found = Report.model_json_schema(schema_generator=_AsStored, mode="serialization")
    head = {"$schema": _AsStored.schema_dialect, "title": "inferproof report.json"}
    found["$defs"]["CheckResult"]["required"].remove("finding")
    required = ["format_version", "spent", *found["required"]]
    return json.dumps(head | found | head | {"required": required}, indent=1) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(schema())
