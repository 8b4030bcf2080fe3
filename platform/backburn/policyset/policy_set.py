"""A policy document, and the policies that it puts in force."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal, Self

from msgspec.structs import replace
from pydantic import Field, StringConstraints, model_validator

from backburn.analysis.own_domains import OwnDomain
from backburn.core import jsons
from backburn.core.catalogue import Catalogue, ToolEntry, Tuning
from backburn.core.events import ApprovalRule
from backburn.core.jsons import Json
from backburn.core.outcomes import APPROVAL_TIMEOUT
from backburn.core.policy import Counting, Policy, Request
from backburn.core.session import Attachment
from backburn.core.settings import POLICY_NAME, AnyCase, Duration, PlainName, Settings, ToolPattern
from backburn.core.spelling import folded_name, names_actor
from backburn.core.verdicts import Judgement
from backburn.policyset.confinement import Confinement
from backburn.policyset.registry import registry
from backburn.policyset.tuning import ProtectedBranch, ReadableSite, WorkspaceFolder

DEADLINE = timedelta(seconds=2)
TUNING_LISTS = Tuning.__struct_fields__


class ApprovalSettings(Settings):
    timeout: Duration = APPROVAL_TIMEOUT
    """How long a person has to answer. After that the request is denied."""
    approvers: list[PlainName] = Field([], min_length=1)
    """Who may answer. By default, anyone with the approver role."""
    quorum: int = Field(1, ge=1, le=10)
    """How many different people must approve. One denial is enough."""
    bar_user: bool = False
    """Whether to bar the user for whom the agent acts from answering. With no user, its asks deny."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.approvers and len({name.casefold() for name in self.approvers}) < self.quorum:
            raise ValueError(f"a quorum of {self.quorum} needs at least as many approvers")
        return self


class PolicyEntry(Settings):
    use: str
    """The installed policy to run. Without it, this changes only what it gives of a pack's entry."""
    parameters: dict[str, Json] = Field({}, alias="with")
    agents: list[PlainName] = Field([], min_length=1)
    """The agents that it applies to, by their tokens' names or globs, in any case. By default, all."""
    approval: ApprovalSettings = ApprovalSettings()
    mode: Annotated[Literal["enforce", "shadow"], AnyCase] = "enforce"
    """A shadow policy is recorded, and affects nothing."""
    deadline: Duration = DEADLINE
    """How long a third-party policy has for each call."""

    def applies_to(self, agent: str) -> bool:
        return not self.agents or any(names_actor(pattern, agent) for pattern in self.agents)


class Document(Settings):
    extends: list[str] = []
    """Shipped packs to start from. This file's tools and policies replace theirs of the same name."""
    pin_packs: bool = False
    """Keep the packs as this deployment has them now. Otherwise an upgrade takes on corrected ones."""
    own_domains: list[OwnDomain] = []
    """Your organisation's domains, with their subdomains."""
    workspace_folders: list[WorkspaceFolder] = []
    """Folders, starting with / or ~/, that count as part of every workspace."""
    readable_sites: list[ReadableSite] = []
    """Sites, with their subdomains, that agents may read. Sending there is still held."""
    protected_branches: list[ProtectedBranch] = []
    """Names or globs to which a push is held, besides the default branch, `main` and `master`."""
    tools: dict[ToolPattern, ToolEntry] = {}
    """The catalogue: what each tool does, by name or glob."""
    policies: dict[Annotated[str, StringConstraints(pattern=POLICY_NAME)], PolicyEntry] = {}
    confinement: Confinement = Confinement()
    """What `backburn run` adds to every sandbox."""

    @property
    def tuning(self) -> Tuning:
        return Tuning(*(tuple(dict.fromkeys(getattr(self, name))) for name in TUNING_LISTS))


@dataclass(frozen=True, eq=False)
class ActivePolicy:
    name: str
    version: str
    """Its identity, recorded with each ruling: its `version`, and a digest of its code and parameters."""
    entry: PolicyEntry
    policy: Policy | None = None
    """None if it could not be loaded here, in which case it denies."""
    problem: str = ""
    built_in: bool = True
    rewrites: bool = False
    rule: ApprovalRule | None = None
    is_attached: bool = False
    """It was added to one session."""
    shadow: bool = False
    counting: Counting | None = None
    catalogue_digest: str = ""

    @property
    def key(self) -> str:
        """What its state is cached under. A state also depends on what the catalogue says of tools."""
        return f"{self.name}@{self.version} {self.catalogue_digest}"

    def shares(self, request: Request) -> Literal["user", "agent"] | None:
        return self.policy.shares(request) if self.policy else None

    def answerable(self, ask: Judgement, request: Request) -> Judgement:
        """The ask, or a denial if there is no telling who may answer it."""
        if not (self.rule and self.rule.bar_user) or (request.user or "").strip():
            return ask
        why = (
            "The session's user is barred from answering (bar_user), and the session names no user, "
            "so it is denied. Have the agent's client send `user`."
        )
        return replace(ask, verdict="deny", reason=f"{ask.reason} {why}".strip())

    def doubts(self, agents: Collection[str] | None, people: Collection[str] | None) -> list[str]:
        if not self.policy:
            return []
        entry, found = self.entry, list(self.policy.doubts())
        if "approval" in entry.model_fields_set and not self.policy.may_ask:
            found.append("it never asks, so its `approval` settings are not used")
        if "deadline" in entry.model_fields_set and self.built_in:
            found.append("`deadline` is for third-party policies, and this one is built in")
        if agents is not None:
            found += [
                f"no agent named {pattern!r} has a token yet"
                for pattern in entry.agents
                if not any(names_actor(pattern, agent) for agent in agents)
            ]
        if people is not None:
            known = set(map(folded_name, people))
            found += [
                f"nobody named {name!r} has the approver role yet"
                for name in entry.approval.approvers
                if folded_name(name) not in known
            ]
        return found


def _digest(*values: Json) -> str:
    return hashlib.sha256(jsons.canonical(values)).hexdigest()[:12]


def activate(
    name: str, entry: PolicyEntry, catalogue_digest: str, *, is_attached: bool = False
) -> ActivePolicy:
    try:
        installed = registry().find(entry.use)
        policy = installed.policy.model_validate(entry.parameters)
        rewrites = policy.rewrites and not is_attached
    except Exception as error:
        return ActivePolicy(
            name, "unloadable", entry, problem=str(error), shadow=entry.mode == "shadow"
        )
    approval = entry.approval
    rule = ApprovalRule(tuple(approval.approvers), approval.quorum, approval.bar_user)
    return ActivePolicy(
        name,
        f"{policy.version}+{_digest(entry.use, entry.parameters, installed.code)}",
        entry,
        policy,
        built_in=installed.built_in,
        rewrites=rewrites,
        is_attached=is_attached,
        shadow=entry.mode == "shadow",
        counting=policy.counting if installed.built_in else None,
        catalogue_digest=catalogue_digest,
        rule=None if rule == ApprovalRule() else rule,
    )


class PolicySet:
    def __init__(self, document: Json) -> None:
        self.catalogue, self._catalogue_digest = Catalogue(), ""
        self.confinement = Confinement()
        try:
            checked = Document.model_validate(document)
        except ValueError as error:
            self.policies = [
                ActivePolicy("policies", "unloadable", PolicyEntry(use=""), problem=str(error))
            ]
        else:
            self.catalogue = Catalogue(
                checked.tools, checked.own_domains, checked.confinement.sandbox, checked.tuning
            )
            self.confinement = checked.confinement
            # What the sandbox shows decides which reads are secret, so states depend on it too.
            added = [document["confinement"]] if "confinement" in document else []
            added += [{name: document[name]} for name in TUNING_LISTS if name in document]
            tools = document.get("tools", {})
            self._catalogue_digest = _digest(tools, checked.own_domains, *added)
            self.policies = [
                activate(name, entry, self._catalogue_digest)
                for name, entry in checked.policies.items()
            ]

    def doubts(
        self, agents: Collection[str] | None, approvers: Collection[str] | None = None
    ) -> list[str]:
        """Likely mistakes that are not errors. `agents` are those that have had a token."""
        return [
            f"{active.name}: {doubt}."
            for active in self.policies
            for doubt in [
                # A stored version runs even if a new file would be refused for one of these.
                *(active.policy.mistakes() if active.policy else []),
                *active.doubts(agents, approvers),
            ]
        ]

    def for_session(self, agent: str, attached: tuple[Attachment, ...]) -> list[ActivePolicy]:
        policies = [p for p in self.policies if p.entry.applies_to(agent)]
        for attachment in attached:
            name = attachment.name
            # An attached policy runs beside one of the same name. It never takes its place.
            while any(policy.name == name for policy in policies):
                name += " (added)"
            entry = PolicyEntry.model_construct(
                use=attachment.use, parameters=attachment.parameters
            )
            policies.append(activate(name, entry, self._catalogue_digest, is_attached=True))
        return policies
