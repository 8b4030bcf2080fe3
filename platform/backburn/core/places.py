"""A place: somewhere that a call goes, drawn as widely as one person's answer may cover."""

from typing import Literal

from msgspec import Struct

PlaceKind = Literal[
    "address",
    "account",
    "name",
    "link",
    "site",
    "host",
    "repository",
    "branch",
    "folder",
    "file",
    "tool",
]
STARTED_BY_COMMAND = ", started from a command"
"""Follows a coding client's name, in the `tool` place that stands for starting it."""


class Place(Struct, frozen=True, gc=False):
    """Two places are the same only if they are equal, so `name` has one spelling.

    | Kind | Name |
    | address, account, name | A mail address; an account or phone number; a channel or the like |
    | link | One exact link, inside what is sent |
    | site | For reading: a registrable domain, or one host and port |
    | host | For sending, and for commands over SSH: one host and port. Both have a tenant's path, if any |
    | repository | For issues, comments and branches that are not protected |
    | branch | For pushes that overwrite nothing: `BRANCH in REPOSITORY` |
    | folder | An absolute path, and all that is under it |
    | file | For edits to one CI workflow, skill or command, by its absolute path |
    | tool | For an uncatalogued MCP tool, or for starting a client. Addresses are still judged |
    """

    kind: PlaceKind
    name: str
