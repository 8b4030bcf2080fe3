import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from backburn.analysis import github, paths
from backburn.analysis.addresses import destinations_of
from backburn.analysis.calls import folders_of
from backburn.analysis.own_domains import OwnDomain
from backburn.core.annotation import CallEffect
from backburn.core.catalogue import Effect, Path
from backburn.core.json_paths import values_at
from backburn.core.jsons import as_bytes
from backburn.core.policy import Policy, Request, State
from backburn.core.settings import AnyCase, Settings, ToolPattern
from backburn.core.verdicts import ALLOW, STRICTNESS, Judgement, Verdict
from backburn_policies.git.targets import changed_by
from backburn_policies.patterns import Pattern, compiled
from backburn_policies.scoped import any_names


class Match(Settings):
    """A value matches if any of these does."""

    glob: list[str] = []
    regex: list[Pattern] = []
    path: list[str] = []
    """Globs over the normalised path. `*` stays within a folder, and `**` does not."""
    domain: list[OwnDomain] = []
    """For a mail address or a URL, with subdomains."""
    negate: bool = False
    """Match the values that are none of these."""

    @model_validator(mode="after")
    def _has_a_test(self) -> Self:
        if not (self.glob or self.regex or self.path or self.domain):
            raise ValueError("give at least one of: glob, regex, path, domain")
        return self

    def holds(self, values: list[str], request: Request, *, allows: bool) -> bool:
        """An allow needs every value to match, and doubt counts against it. For the rest, one will do."""
        broadly = allows == self.negate
        found = [self._fits(value, request, broadly=broadly) != self.negate for value in values]
        return (bool(found) and all(found)) if allows else any(found) or (self.negate and not found)

    def _fits(self, value: str, request: Request, *, broadly: bool) -> bool:
        fold = str.lower if broadly else str
        if any(fnmatchcase(fold(value), fold(glob)) for glob in self.glob):
            return True
        if any(compiled(pattern).search(as_bytes(value)) for pattern in self.regex):
            return True
        spellings = _spellings(value, request, broadly=broadly) if self.path else ()
        if any(paths.matches(fold(path), fold(glob)) for path in spellings for glob in self.path):
            return True
        if not self.domain:
            return False
        places = destinations_of(value)
        if broadly:
            return any(
                p.is_within(self.domain)
                or (p.host is None and any(d in p.text.lower() for d in self.domain))
                for p in places
            )
        return bool(places) and all(place.is_within(self.domain) for place in places)


def _spellings(value: str, request: Request, *, broadly: bool) -> set[str]:
    workspace, cwd = folders_of(request)
    path = paths.normalised(value, cwd)
    found = {path, path.removeprefix(workspace.rstrip("/") + "/") if workspace else path}
    if broadly:  # from an unknown folder, a relative path could reach the root or a home
        rest = re.sub(r"^(?:\.\./)+", "", path)
        found.add(paths.homely(path))
        if not path.startswith(("/", "~")):
            found |= {f"/{rest}", f"~/{rest}"}
    return found


Applies = Literal["yes", "maybe", "no"]


class Rule(Settings):
    """It applies if all that it gives holds."""

    verdict: Annotated[Verdict, AnyCase]
    reason: str = ""
    tools: list[ToolPattern] = Field([], min_length=1)
    effects: list[Effect] = Field([], min_length=1)
    does: list[CallEffect] = Field([], min_length=1)
    """Any of these things, as the `shell` policy names them."""
    arguments: dict[Path, Match] = {}
    repository: Match | None = None
    """The owner/name that the call changes, through `git`, `gh` or `owner` and `repo` arguments."""
    branch: Match | None = None

    @property
    def applies_to_all(self) -> bool:
        conditions = self.effects or self.does or self.arguments or self.repository or self.branch
        return not conditions and (not self.tools or "*" in self.tools)

    @model_validator(mode="after")
    def _spells_names_as_calls_do(self) -> Self:
        """Otherwise `refs/heads/main` or a repository's URL would never match."""
        if self.branch:
            self.branch.glob[:] = [glob.removeprefix("refs/heads/") for glob in self.branch.glob]
        if self.repository:
            self.repository.glob[:] = [
                github.AROUND_NAME.sub("", glob) for glob in self.repository.glob
            ]
        return self

    def applies(self, request: Request) -> Applies:
        allows, tool, facts = self.verdict == "allow", request.tool, request.facts
        # Another server's tool of the same name must not be allowed by it.
        if self.tools and not (
            any(fnmatchcase(tool, p) for p in self.tools) if allows else any_names(self.tools, tool)
        ):
            return "no"
        if self.effects and (facts.effect not in self.effects or (allows and not facts.known)):
            return "no"
        for path, match in self.arguments.items():
            given = values_at(request.payload, path)
            values = [str(v).lower() if isinstance(v, bool) else str(v) for v in given]
            if not match.holds(values, request, allows=allows):
                return "no"
        if not (self.does or self.repository or self.branch):
            return "yes"
        applies = self._by_annotation(request, allows=allows)
        if request.annotation.is_partial and (allows or applies == "no"):
            return "no" if allows else "maybe"
        return applies

    def _by_annotation(self, request: Request, *, allows: bool) -> Applies:
        found = request.annotation
        if self.does and found.effects.isdisjoint(self.does):
            return "no"
        applies: Applies = "yes"
        changed = changed_by(request) if self.repository or self.branch else ((), ())
        for match, names in zip((self.repository, self.branch), changed, strict=True):
            if match is None:
                continue
            known = list(filter(None, names))
            if (
                known
                and match.holds(known, request, allows=allows)
                and not (allows and "" in names)
            ):
                continue
            if allows or "" not in names:
                return "no"
            applies = "maybe"  # the call does not say which, so it may be this one
        return applies


class ToolRules(Policy):
    """Allows, asks or denies by tool, effect and argument. The first rule that applies decides."""

    rules: list[Rule] = []
    """In order."""
    default: Annotated[Verdict, AnyCase] = "allow"
    """For a call to which no rule applies."""

    def judge(self, state: State, request: Request) -> Judgement:
        if request.kind != "call":
            return ALLOW
        doubts: list[Judgement] = []
        certain = Judgement(self.default, "No rule allows this call.")
        for number, rule in enumerate(self.rules, 1):
            if (applies := rule.applies(request)) != "no":
                reason = rule.reason or f"Rule {number} applies to this call."
                if applies == "yes":
                    certain = Judgement(rule.verdict, reason, topics=(str(number),))
                    break
                doubts.append(Judgement("ask", reason, topics=(str(number),)))
        # A rule that only may apply asks, and does not shield the call from a later deny.
        if doubts and certain.verdict != "deny":
            return doubts[0]
        return ALLOW if certain.verdict == "allow" else certain

    def mistakes(self) -> list[str]:
        for number, rule in enumerate(self.rules, 1):
            if rule.applies_to_all:
                return [
                    f"rule {later} never applies, because rule {number} decides every call first"
                    for later, other in enumerate(self.rules[number:], number + 1)
                    if STRICTNESS[other.verdict] > STRICTNESS[rule.verdict]
                ]
        return []

    def doubts(self) -> list[str]:
        if {self.default, *(rule.verdict for rule in self.rules)} == {"allow"}:
            return ["it allows every call, and an allow does not overrule another policy"]
        return []

    def tool_names(self) -> list[str]:
        return [name for rule in self.rules for name in rule.tools]
