"""Who is calling, and what each role may do."""

from typing import Literal, get_args

from msgspec import Struct

from backburn.core.errors import Forbidden, Invalid
from backburn.core.events import Role

Permission = Literal[
    "submit",
    "browse",
    "read_content",
    "list_approvals",
    "approve",
    "stop",
    "audit",
    "administer",
    "monitor",
]

_ROLES_WITH: dict[Permission, tuple[Role, ...]] = {
    "submit": ("agent",),
    "browse": ("reviewer", "auditor", "admin"),
    "read_content": ("reviewer", "admin"),
    "list_approvals": ("approver", "reviewer", "auditor", "admin"),
    "approve": ("approver", "admin"),
    "stop": ("reviewer", "admin"),
    "audit": ("auditor", "admin"),
    "administer": ("admin",),
    "monitor": ("monitor", "reviewer", "auditor", "admin"),
}
_ROLE_SETS = {permission: frozenset(roles) for permission, roles in _ROLES_WITH.items()}


class Principal(Struct, frozen=True):
    name: str
    roles: tuple[Role, ...]
    as_of: int | None = None
    """The version of the control stream that gave these roles. None for the operator."""

    @property
    def permissions(self) -> set[Permission]:
        return {permission for permission in _ROLE_SETS if self.may(permission)}

    def may(self, permission: Permission) -> bool:
        return not _ROLE_SETS[permission].isdisjoint(self.roles)

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            raise Forbidden(
                f"This needs the role {' or '.join(_ROLES_WITH[permission])}; "
                f"{self.name} has {' and '.join(self.roles)}."
            )

    def require_to_withdraw(self) -> None:
        """Ending a grant or a known destination only brings a question back, so either right will do."""
        if not self.may("stop"):
            self.require("approve")


def parse_roles(given: list[str]) -> list[Role]:
    known: dict[str, Role] = {role: role for role in get_args(Role)}
    names = [name.strip().lower() for each in given for name in each.split(",")]
    if unknown := [name for name in names if name not in known]:
        raise Invalid(f"There is no role {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return [known[name] for name in names]
