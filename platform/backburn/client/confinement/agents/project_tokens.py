"""Keeping Backburn's tokens out of sight in a project's own settings."""

from contextlib import suppress

from backburn.client.confinement.inside import without_tokens
from backburn.client.confinement.links import follow
from backburn.client.confinement.plan import Plan

# Where one is put for a shell or for a gateway.
_FILES = (
    ".env .env.local .envrc .mcp.json .claude/settings.json .claude/settings.local.json "
    ".codex/config.toml .gemini/settings.json .gemini/.env .cursor/mcp.json .vscode/mcp.json"
).split()
_LARGEST_FILE = 2**20


def mask_project_tokens(plan: Plan) -> None:
    """A link is not followed out of the workspace, since the rest of the file would be shown."""
    for name in _FILES:
        with suppress(OSError):
            path = follow(plan.workspace / name)[0]
            is_own = path.is_relative_to(plan.workspace) and path.is_file()
            if is_own and path.stat().st_size <= _LARGEST_FILE:
                content = path.read_bytes()
                if (masked := without_tokens(content)) != content:
                    plan.files[path] = masked
