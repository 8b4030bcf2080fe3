"""What the coding clients send by themselves and can do without: telemetry, updates and catalogues."""

import re

from backburn.client.confinement.messages import Outbound

SWITCHES = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
"""Variables that turn it off."""

_PREFIXES = """
    api.anthropic.com/api/event_logging
    api.anthropic.com/api/eval
    api.anthropic.com/api/claude_code/metrics
    ab.chatgpt.com/
    chatgpt.com/backend-api/codex/analytics-events
    chatgpt.com/backend-api/codex/models
    chatgpt.com/backend-api/plugins/
    chatgpt.com/backend-api/ps/
    chatgpt.com/backend-api/wham/statsig
    api.github.com/repos/openai/codex/releases/latest
    api.github.com/repos/openai/plugins
    github.com/openai/plugins.git/
    raw.githubusercontent.com/openai/codex/main/announcement_tip
    play.googleapis.com/log
    cloudcode-pa.googleapis.com/v1internal:recordCodeAssistMetrics
""".split()
_INCIDENTAL = re.compile(rf"https://({'|'.join(map(re.escape, _PREFIXES))})")


def is_incidental(request: Outbound) -> bool:
    """If so it is refused, so that nobody is asked about it."""
    return bool(_INCIDENTAL.match(request.url))
