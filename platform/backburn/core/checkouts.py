"""What a client says of the Git repositories that a command may push from."""

from typing import Annotated

from msgspec import Meta, Struct

Folder = Annotated[str, Meta(max_length=4096)]
GitName = Annotated[str, Meta(max_length=256)]
GitNames = Annotated[tuple[GitName, ...], Meta(max_length=64)]


class Remote(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    url: Annotated[
        str, Meta(max_length=2048, description="Where pushes go. Empty if they go to several.")
    ] = ""
    default_branch: GitName = ""


class Checkout(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A folder's repository, just before a call. The runtime reads it, and the model has no say."""

    folder: Annotated[
        Folder, Meta(description="Where the command may run Git, from the call's `cwd`.")
    ] = "."
    branch: Annotated[GitName, Meta(description="The one that is checked out, if any.")] = ""
    remotes: Annotated[
        Annotated[dict[GitName, Remote], Meta(max_length=64)] | None,
        Meta(description="All of them. Without this, only `folder` and `branch` are read."),
    ] = None
    roots: Annotated[
        tuple[Folder, ...],
        Meta(max_length=2, description="The top of its work tree, then of its main work tree."),
    ] = ()
    push_remote: Annotated[
        GitName, Meta(description="Where a push goes that names no remote. Empty for an address.")
    ] = "origin"
    branches: Annotated[GitNames, Meta(description="Those that the command mentions.")] = ()
    tags: Annotated[GitNames, Meta(description="Those that the command mentions.")] = ()
    upstreams: Annotated[
        Annotated[dict[GitName, GitName], Meta(max_length=64)] | None,
        Meta(description="Only if `push.default` is `upstream`: where each branch is pushed to."),
    ] = None
    pushes_more: Annotated[
        bool, Meta(description="Its settings add refs or options to a push, or map its refs.")
    ] = False
