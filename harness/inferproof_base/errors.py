"""Every error that a user can meet, each with its exit status.

InferproofError
├── ConfigError       2  bad usage, or a bad profile, scenario or other input file
├── UnreachableError  3  the target cannot be tested: no connection, a wrong key, not an API
└── SetupError        3  a part could not run: a program is missing or did not start
"""


class InferproofError(Exception):
    """A problem, the value that shows it, and the way out. Shown without a traceback."""

    exit_status = 3

    def __init__(self, problem: str, *, got: str | None = None, fix: str | None = None) -> None:
        lines = [problem, None if got is None else f"Got: {got}", fix]
        super().__init__("\n".join(line for line in lines if line))


class ConfigError(InferproofError):
    exit_status = 2


class UnreachableError(InferproofError):
    pass


class SetupError(InferproofError):
    pass
