"""YAML from anyone: it builds plain data only, of bounded depth and size."""

from typing import Any

import yaml

MAX_NESTING = 200  # libyaml's loader recurses in C
_MOST_GROWTH = 10


class _Loader(yaml.CSafeLoader):
    pass


def _as_plain_data(loader: Any, tag: str, node: yaml.Node) -> Any:
    """vcrpy tags some values with Python types. No tag is ever looked up."""
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    return loader.construct_yaml_binary(node) if tag == "!binary" else node.value  # Ruby's spelling of bytes


_Loader.add_multi_constructor("", _as_plain_data)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def load_yaml(text: str) -> Any:
    """Raises ValueError, whose words quote nothing of the file."""
    try:
        _check_bounds(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"line {error.problem_mark.line + 1 if error.problem_mark else 1} is not valid YAML") from None
    except (yaml.YAMLError, RecursionError, LookupError, TypeError):
        raise ValueError("it is not valid YAML") from None


def _check_bounds(text: str) -> None:
    size, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, _MOST_GROWTH * len(text))  # not closed yet, so it holds itself
        if len(opened) > MAX_NESTING:
            raise ValueError(f"it nests deeper than the limit of {MAX_NESTING} levels")
        if size > _MOST_GROWTH * len(text):
            raise ValueError(f"its aliases unfold to more than {_MOST_GROWTH} times its size")
