"""What `gh` commands do."""

import re
from itertools import pairwise
from urllib.parse import unquote

from backburn.analysis import github, paths
from backburn.analysis.addresses import links_in
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import graphql
from backburn.analysis.shell.addresses import LOOPBACK
from backburn.analysis.shell.options import has_option, operands, values_of, without_dash
from backburn.analysis.unknown import UNKNOWN, as_if_known
from backburn.core.annotation import ANY_REMOTE, DEFAULT_REMOTE

_READS = set("view list ls status diff checks watch download clone checkout search get".split())
_VALUED = tuple(
    "-R --repo -X --method -f --raw-field -F --field -H --header -b --body -t --title -q --jq "
    "--json --template --input --body-file --notes --notes-file --hostname --visibility --cache "
    "--description --desc --preview".split()
)
_READ_ANYWHERE = {"status", "api", "gist", "project", "org"}
_NO_REPOSITORY = re.compile(r"/?(?:user|rate_limit|meta|users/[\w-]+|licenses(?:/\w[\w.-]*)?)")
_OWN_PATH = re.compile(r"/?repos/(?:\{owner\}/\{repo\}|:owner/:repo)(?:[/?]|$)")
_CLIMBS = re.compile(r"(?i)(?:^|/)(?:\.|%2e){2}(?:[/?%]|$)")
_WIDENS = re.compile(
    rf"(?i:\b(?:org|user|owner|is|visibility):(?!open|closed|pr|issue))|\bOR\b|{UNKNOWN}"
)
_EVERYDAY_WRITES = {"issue", "pr", "label"}
_POSTS = {
    "issue": ("create", "new", "comment", "edit", "close", "reopen"),
    "pr": ("create", "new", "comment", "edit", "close", "reopen", "ready", "review"),
    "label": ("create", "edit"),
}
_TEXT_OPTIONS = ("--base", "--head", "--label", "--assignee", "--reviewer")
# It may match files whose names spell an option, such as -Rmallory/x.
_GLOB_OF_OPTIONS = re.compile(r"(?=\S*/)(?=\S*[*?\[])[-*?\[]\S*+")
_COMMENT_PATH = re.compile(
    r"/?repos/([\w-]+/\w[\w.-]*|\{owner\}/\{repo\})/(?:issues|pulls)"
    r"(?:/\d+(?:/(?:comments(?:/\d+/replies)?|labels|reviews))?|/comments/\d+(?:/replies)?)?",
    re.A,
)
_PLAIN_NAME = re.compile(
    r"(?:(?:https://)?github\.com/)?([\w-]+/[\w.-]+?)(?:\.git|/(?:issues|pull)/\d+)?", re.A
)
_ADDS_ACCESS = {("deploy-key", "add"), ("ssh-key", "add"), ("gpg-key", "add")}
_ACCESS_PATH = re.compile(
    r"(?:^|/)(?:collaborators|keys|invitations|memberships|teams|transfer|hooks|pages|protection|rulesets)"
    r"(?:[/?]|$)"
)
_OPENS_UP = re.compile(r"(?i)private=false|public=true|visibility=(?!private)")


def gh(effects: CallEffects, words: list[str]) -> None:
    given = operands(words, _VALUED)
    group, action, subject = (*given, "", "", "")[:3]
    if UNKNOWN in group + action or group in ("alias", "extension", "ext", "codespace", "copilot"):
        effects.add("unresolved")
    if group == "auth" and (
        action in ("token", "git-credential") or has_option(words, "t", "--show-token")
    ):
        effects.add("read_secrets")
    if group in ("help", "version", "") or (
        len(given) < 3 and words[-1] == "--help" and words[-2] in given
    ):
        return
    repositories = _repositories(effects, words, group, action, subject)
    _files(effects, words, given)
    if group in ("search", "status") or (
        _api_reads(words, action) if group == "api" else action in _READS
    ):
        effects.repositories_read += _read_by(words, given, repositories)
        return
    effects.add("network", "upload")
    effects.repositories += repositories
    effects.sends_blind |= "" in repositories
    texts = [word for word in words[1:] if word not in given[:3]]
    links = [link.text for text in texts if "//" in text for link in links_in(text)]
    if group in _EVERYDAY_WRITES:
        links = list(filter(_leads_elsewhere, links))
    effects.destinations += links
    if group in _EVERYDAY_WRITES:
        effects.links += links
    if group == "api":
        _api_write(effects, words, action)
    else:
        _write(effects, words, given)


def _leads_elsewhere(link: str) -> bool:
    """GitHub makes no link of `cart.total/tax`, and one to localhost stays on its reader's machine."""
    if "//" not in link:
        return ":" in link or "www." in link.lower()
    is_local = LOOPBACK.match(link) and link.count("//") == 1
    return not (is_local or re.fullmatch(r"https?://", link))


def posted_to(words: list[str]) -> list[str]:
    """If it only writes an issue, a pull request, a comment or a label: where, as `Post` has it."""
    group, action = (*operands(words, _VALUED), "", "")[:2]
    if has_option(words, "", "--hostname", "--delete-branch", "--delete-last", "--help"):
        return []
    if any(map(_GLOB_OF_OPTIONS.fullmatch, words)):
        return []
    if (group, action) == ("api", "graphql"):
        return [""] if graphql.only_resolves_threads(words) else []
    if group == "api":
        found = _COMMENT_PATH.fullmatch(action)
        if not found or _api_reads(words, action) or not _methods(words) <= {"POST", "PATCH"}:
            return []
        return ["" if found[1] == "{owner}/{repo}" else found[1].lower()]
    if action not in _POSTS.get(group, ()) or (action == "close" and has_option(words, "d")):
        return []
    # What is not known may be an address or an option, unless it is another option's value.
    loose = operands(words, _VALUED + _TEXT_OPTIONS) + [w for w in words if w.startswith("-")]
    if any(UNKNOWN in word.partition("=")[0] for word in loose):
        return []
    named = values_of(words, "R", "--repo")
    named += [word for word in operands(words, _VALUED)[2:] if "://" in word]
    names = [_PLAIN_NAME.fullmatch(each) for each in named]
    if not all(names):
        return []
    return [name[1].lower() for name in names if name] or [""]


def only_resolves_threads(words: list[str]) -> bool:
    is_graphql = words[0] == "gh" and operands(words, _VALUED)[:2] == ["api", "graphql"]
    return is_graphql and bool(posted_to(words))


def may_switch(words: list[str]) -> bool:
    """Whether it may check out another branch."""
    group, action = (*operands(words, _VALUED), "", "")[:2]
    return group == "co" or action in ("checkout", "co", "develop", "merge", "close")


def remotes_changed_by(words: list[str]) -> list[str]:
    group, action = (*operands(words, _VALUED), "", "")[:2]
    if group == "repo" and action in ("create", "new", "fork", "rename", "set-default"):
        return [] if "--view" in words else [ANY_REMOTE]
    # A pull request's branch pushes to its author's fork.
    return [DEFAULT_REMOTE] if group == "co" or action in ("checkout", "co") else []


def redirect(effects: CallEffects, variable: str, value: str) -> None:
    """GH_REPO and GH_HOST change where every `gh` command of a script reads and writes."""
    name = github.repository_in(value) if variable == "GH_REPO" else ""
    effects.repositories_read.append(name or "*")
    if effects.repositories:
        effects.repositories.append(name)
        effects.sends_blind |= not name


def _read_by(words: list[str], given: list[str], named: list[str]) -> list[str]:
    """An empty name is the current folder's repository, and `*` is any."""
    group, action, subject = (*given, "", "", "")[:3]
    if group in ("search", *_READ_ANYWHERE) and _may_mislead(words, given):
        return ["*"]
    if group == "auth" or (group == "api" and _NO_REPOSITORY.fullmatch(action)):
        return []
    if group == "search":
        return _searched(words, given[2:], named)
    if (group, action) == ("api", "graphql"):
        return [name or graphql.repository_read(words) or "*" for name in named]
    is_own_path = group == "api" and _OWN_PATH.match(action) and not _CLIMBS.search(action)
    names_another = subject[:4] == "http" or (group == "repo" and (subject or action == "list"))
    is_anywhere = names_another or (group in _READ_ANYWHERE and not is_own_path)
    return [name or ("*" if is_anywhere else "") for name in named]


def _may_mislead(words: list[str], given: list[str]) -> bool:
    """Whether what seems to say where it reads may be the value of another option."""
    if "--" in words or (given[0] == "api" and len(given) > 2):
        return True
    return any(
        before[:1] == "-" and "=" not in before and word.startswith(("-R", "--repo", "--vis"))
        for before, word in pairwise(words)
    )


def _searched(words: list[str], terms: list[str], named: list[str]) -> list[str]:
    """GitHub adds up a search's repositories and owners, and an OR escapes any limit."""
    query = " ".join(terms)
    if _WIDENS.search(query) or has_option(words, "", "--owner"):
        return ["*"]
    if values_of(words, "", "--visibility") == ["public"]:
        return []
    names = [each.partition(":")[2] for each in terms if each.startswith("repo:")]
    if query.lower().count("repo:") != len(names):
        return ["*"]
    if values_of(words, "R", "--repo"):
        names += named
    return [github.repository_in(name) or "*" for name in names] or ["*"]


def _repositories(
    effects: CallEffects, words: list[str], group: str, action: str, subject: str
) -> list[str]:
    in_path = github.API_PATH.match(action)
    implied = subject if group == "repo" or "://" in subject else ""
    named = [each for each in values_of(words, "R", "--repo") if each]
    if in_path and not _CLIMBS.search(action):
        named.append(in_path[1])
    elif implied:
        named.append(implied)
    # Any of these can name a server other than GitHub.
    servers = [each for each in named if each.count("/") > 1] + values_of(words, "", "--hostname")
    servers += [action] if "://" in action else []
    effects.reach([server for server in servers if not github.SERVER.match(server)])
    return [github.repository_in(each) for each in named] or [""]


def _files(effects: CallEffects, words: list[str], given: list[str]) -> None:
    """The files that go into a request, and those that a download writes."""
    read = []
    if given[0] != "api":
        read += values_of(words, "F", "--body-file", "--notes-file", "--env-file", "--recover")
    read += [field.partition("=@")[2] for field in values_of(words, "F", "--field")]
    read += values_of(words, "", "--input")
    if given[0] in ("secret", "variable"):
        read += values_of(words, "f")
    if given[0] in ("gist", "release", "ssh-key", "gpg-key") or "deploy-key" in given:
        named = given[2:] + values_of(words, "a", "--add")
        read += [as_if_known(each.partition("#")[0]) for each in named]
    effects.read(*without_dash(read))
    if given[1:2] == ["download"]:
        effects.write(*values_of(words, "DO", "--dir", "--output"))


def _methods(words: list[str]) -> set[str]:
    return {method.upper().lstrip("=") for method in values_of(words, "X", "--method")}


def _api_reads(words: list[str], path: str) -> bool:
    if path == "graphql":
        return graphql.only_reads(words)
    if methods := _methods(words):
        return methods == {"GET"}
    return not has_option(words, "fF", "--field", "--raw-field", "--input")


def _api_write(effects: CallEffects, words: list[str], path: str) -> None:
    text = " ".join(words)
    is_unread = has_option(words, "", "--input") or UNKNOWN in text
    if "DELETE" in _methods(words) or (path == "graphql" and re.search(r"\bdelete[A-Z]", text)):
        effects.add("destroy")
    if "force=true" in text:
        effects.add("force_push")
    makes_a_repository = re.fullmatch(r"/?(?:user|orgs/[^/]+)/repos", path)
    if (
        _ACCESS_PATH.search(re.sub(r"repos/[^/]+/[^/]+|/contents/.*", "", path))
        or _OPENS_UP.search(text)
        or (makes_a_repository and "private=true" not in text)
        or (is_unread and re.fullmatch(r"/?(?:repos/[^/]+/[^/]+|gists)", path))
        or (path == "graphql" and re.search(r"\bPUBLIC\b", text))
    ):
        effects.add("publish")
    if re.search(r"(?i)event\W+approve\b", text) or (is_unread and "/reviews" in path):
        effects.add("approve")
    if file := re.search(r"/contents/([^?]+)", path):
        effects.run_later += filter(paths.runs_later, [unquote(file[1])])


def _write(effects: CallEffects, words: list[str], given: list[str]) -> None:
    group, action = (*given, "")[:2]
    if group not in _EVERYDAY_WRITES or action == "transfer":
        effects.add("unresolved")  # it may run a workflow, change a setting or move data
    deletes = any("delete" in each.split("-") for each in given[1:3] if " " not in each)
    if deletes or action == "archive":
        effects.add("destroy")
    if action == "sync" and has_option(words, "", "--force"):
        effects.add("force_push")
    if (group, action) == ("pr", "merge"):
        effects.branches.append("")
    if (group, action) == ("pr", "review") and has_option(words, "a", "--approve"):
        effects.add("approve")
    visibilities = {each.lower() for each in values_of(words, "", "--visibility")}
    if (
        visibilities - {"private"}
        or has_option(words, "p" if group == "gist" else "", "--public", "--internal")
        or _ADDS_ACCESS & set(pairwise(given[:3]))
    ):
        effects.add("publish")
