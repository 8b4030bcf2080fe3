"""The parameters of `provenance` that its rules read."""

from typing import Protocol


class Options(Protocol):
    public_repositories: list[str]
    read_localhost: bool
    remember_tools: bool
    remember_workflows: bool
