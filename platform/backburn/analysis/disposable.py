"""What can be removed with no loss of work: caches, build output and temporary folders."""

import re

from backburn.analysis import paths, system_folders
from backburn.analysis.unknown import UNKNOWN

# Tools make these again by themselves, and nobody gives their own work such a name.
_MADE_BY_A_TOOL = re.compile(
    r"(?:^|/)(?:(?:__pycache__|\.(?:pytest|mypy|ruff)_cache|\.(?:tox|nox|hypothesis|venv|eggs)|htmlcov"
    r"|[^/]*\.egg-info|\.(?:next|nuxt|turbo|vite|svelte-kit|astro|docusaurus|parcel-cache|nyc_output)"
    r"|playwright-report|storybook-static|DerivedData|\.(?:angular|expo)|(?:bin|obj)/(?:Debug|Release)"
    r"|\.dart_tool|\.?zig-cache|zig-out|CMakeFiles|cmake-build-[\w-]+"
    r"|node_modules/\.(?:cache|vite))(?:/|$)"
    # A package in `node_modules` may be a link to the project's own source.
    r"|(?:node_modules|[^/]*\.(?:py[co]|tsbuildinfo)|\.DS_Store|\.eslintcache|\.coverage)$)"
)
_NOT_A_PROJECT = (
    r"src|lib|app|pkg|cmd|internal|scripts|tools|tests?|\.[^/]*"
    r"|data|config|ci|hack|docker|deploy|infra"
)
# These are output only at a project's top. In `src/build` or `~/tmp`, they may be anything.
_OUTPUT = re.compile(
    rf"(?:(?:packages|apps|crates|examples)/[^/]+/|(?!(?:{_NOT_A_PROJECT})/)[^/*?\[]+/)?"
    r"(?:(?:dist|_?build|target|coverage|test-results|venv|Pods|\.(?:gradle|cache|output|build))(?:/|$)"
    r"|(?:package-lock\.json|pnpm-lock\.yaml|(?:yarn|bun|uv|poetry|Cargo)\.lock)$)"
    r"|out(?:/|$)"
    # Nothing makes `tmp` again, and people keep drafts there. So, as in /tmp, only what is named.
    r"|\.?tmp/[^/*?\[]+(?:/|$)"
)
_TEMPORARY = re.compile(
    r"(?:/(?:private/)?(?:(?:var/)?tmp|var/folders/[^/]+/[^/]+/T)|~/AppData/Local/Temp)"
    # A glob that starts as Backburn's own folder does could match that.
    r"/(?:[^/*?\[]+|(?!back(?:b|[*?]))[\w.-]{4,}[*?][^/]*)(?:/|$)"
)
# In some shells, such a glob matches `..`.
_MAY_CLIMB = re.compile(r"(?:^|/)\.[*?\[][^/]*/")


def is_disposable(path: str, projects: tuple[str, ...]) -> bool:
    """Of a normalised path. `projects` are the workspace and the folders that count as part of it."""
    if UNKNOWN in path or _MAY_CLIMB.search(path):
        return False
    fixed = paths.fixed_part(path)
    if any(paths.is_under(each, fixed) for each in projects if fixed == path):
        return False
    # A project's own place says nothing of its files: it may lie in /tmp, or under `.tox`.
    for project in sorted(projects, key=len, reverse=True):
        if paths.is_under(path, project):
            inside = path[len(project) :].lstrip("/")
            is_output = _OUTPUT.match(inside) and not system_folders.holds_everything(project)
            return bool(is_output or _MADE_BY_A_TOOL.search(inside))
    if any(paths.is_under(each, fixed) and _could_hold(path, each) for each in projects):
        return False
    return bool(_MADE_BY_A_TOOL.search(path) or _TEMPORARY.match(paths.homely(path)))


def _could_hold(glob: str, project: str) -> bool:
    """Whether the project starts as the glob does, up to its first wildcard."""
    return project.startswith(re.split(r"[*?\[]", glob, maxsplit=1)[0])
