"""The coding clients' model APIs, and the engineer's credentials for them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from backburn.client.confinement.services.addresses import Address, address, parse_address
from backburn.client.confinement.services.credentials import PLACEHOLDER, secret_in
from backburn.client.confinement.services.settings import (
    Settings,
    Table,
    table_at,
    text_at,
)
from backburn.client.confinement.toml_text import parse_toml


@dataclass
class Provider:
    ordinary: str
    """Matches the method, a space, and what follows one of `addresses` in the path."""
    addresses: list[Address] = field(default_factory=list)
    token_endpoints: list[Address] = field(default_factory=list)
    """Where a sign-in is refreshed."""
    keys: dict[str, str] = field(default_factory=dict)
    """Those that stay outside, by their placeholders."""
    tokens: set[str] = field(default_factory=set)
    """Those in the client's own files, which it reads inside."""

    def add_address(self, url: str) -> None:
        if place := parse_address(url):
            self.addresses.append(place)


def providers(settings: Settings) -> Iterator[Provider]:
    """Those that the engineer has a credential or an address for."""
    # A gateway's address often holds an account's id, which would pass for a secret and stay outside.
    settings.carry_variables("(ANTHROPIC|OPENAI|GOOGLE_GEMINI|GOOGLE_VERTEX)_BASE_URL")
    for find in (_anthropic, _openai, _google):
        for provider in find(settings):
            provider.tokens.discard("")
            if provider.addresses:
                yield provider


def _anthropic(settings: Settings) -> Iterator[Provider]:
    provider = Provider(
        r"POST /v1/messages(/count_tokens)?|(GET|HEAD) (/?|/v1/(models.*|mcp_servers)"
        r"|/api/(hello|web/domain_info|claude_c(ode|li)[/_].*|organization/claude_code\w*"
        r"|oauth/(profile|usage|account/settings|claude_cli/roles)))"
    )
    folder = settings.folder("CLAUDE_CONFIG_DIR", ".claude")
    state = _json(settings, settings.folder("CLAUDE_CONFIG_DIR", ".") / ".claude.json")
    written = table_at(_json(settings, folder / "settings.json"), "env")
    written |= table_at(_json(settings, Path("/etc/claude-code/managed-settings.json")), "env")
    sign_in = table_at(_json(settings, folder / ".credentials.json"), "claudeAiOauth")
    names = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
    # Claude Code remembers by a key's last 20 characters whether the person agreed to use it.
    answered = json.dumps(state.get("customApiKeyResponses"))
    for name in names:
        ending = settings.variables.get(name, "")[-20:]
        _keep_outside(settings, provider, name, ending if json.dumps(ending) in answered else "")
    provider.tokens |= {text_at(written, name) for name in names}
    provider.tokens |= {text_at(sign_in, "accessToken"), text_at(sign_in, "refreshToken")}
    provider.tokens.add(text_at(state, "primaryApiKey"))
    variables = settings.variables | written
    for line in text_at(variables, "ANTHROPIC_CUSTOM_HEADERS").splitlines():
        provider.tokens.add(secret_in(line.partition(":")[2]))
    provider.add_address(text_at(variables, "ANTHROPIC_BASE_URL"))
    if sign_in or (not provider.addresses and _has_credential(provider)):
        provider.add_address("https://api.anthropic.com")
    if sign_in:
        hosts = ("platform.claude.com", "console.anthropic.com")
        provider.token_endpoints = [address(f"https://{host}/v1/oauth/token") for host in hosts]
    yield provider


_OPENAI = r"POST /(responses(/compact|/input_tokens)?|chat/completions|embeddings)|GET /models.*"


def _openai(settings: Settings) -> Iterator[Provider]:
    folder = settings.folder("CODEX_HOME", ".codex")
    config = settings.read(folder / "config.toml", parse_toml)
    saved = _json(settings, folder / "auth.json")
    sign_in = table_at(saved, "tokens")
    provider = Provider(_OPENAI, tokens={text_at(saved, "OPENAI_API_KEY")})
    provider.tokens |= {text_at(sign_in, "access_token"), text_at(sign_in, "refresh_token")}
    for name in ("OPENAI_API_KEY", "CODEX_API_KEY"):
        _keep_outside(settings, provider, name)
    provider.add_address(text_at(config, "openai_base_url"))
    provider.add_address(text_at(settings.variables, "OPENAI_BASE_URL"))
    if not provider.addresses and _has_credential(provider):
        provider.add_address("https://api.openai.com/v1")
    if sign_in:
        backend = text_at(config, "chatgpt_base_url") or "https://chatgpt.com/backend-api"
        provider.add_address(f"{backend.rstrip('/')}/codex")
        account = Provider(
            r"GET /(wham|api/codex)/(usage|accounts/check|config/.*|profiles/me|settings/.*"
            r"|rate-limit-reset-credits|workspace-messages)",
            tokens=provider.tokens,
        )
        account.add_address(backend)
        yield account
        override = settings.variables.get("CODEX_REFRESH_TOKEN_URL_OVERRIDE", "")
        endpoint = parse_address(override) or address("https://auth.openai.com/oauth/token")
        provider.token_endpoints.append(endpoint)
    for name in table_at(config, "model_providers"):
        options = table_at(config, "model_providers", name)
        custom = Provider(_OPENAI, tokens={text_at(options, "experimental_bearer_token")})
        if options.get("requires_openai_auth"):
            custom.keys, custom.tokens = dict(provider.keys), provider.tokens
        custom.add_address(text_at(options, "base_url"))
        custom.tokens |= {secret_in(str(v)) for v in table_at(options, "http_headers").values()}
        for variable in (
            text_at(options, "env_key"),
            *table_at(options, "env_http_headers").values(),
        ):
            _keep_outside(settings, custom, str(variable))
        yield custom
    yield provider


def _google(settings: Settings) -> Iterator[Provider]:
    provider = Provider(
        r"POST /v1\w*/(publishers/google/)?models/[^/]+"
        r":(generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents)"
        r"|GET /v1\w*/models.*"
    )
    folder = settings.folder("GEMINI_CLI_HOME", ".") / ".gemini"
    written = settings.read(folder / ".env", _parse_dotenv)
    for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        _keep_outside(settings, provider, name)
        provider.tokens.add(text_at(written, name))
    variables = written | settings.variables
    provider.add_address(text_at(variables, "GOOGLE_GEMINI_BASE_URL"))
    provider.add_address(text_at(variables, "GOOGLE_VERTEX_BASE_URL"))
    if not provider.addresses and _has_credential(provider):
        provider.add_address("https://generativelanguage.googleapis.com")
        provider.add_address("https://aiplatform.googleapis.com")
    yield provider
    if sign_in := _json(settings, folder / "oauth_creds.json"):
        account = Provider(
            r"POST /v1internal:(generateContent|streamGenerateContent|countTokens|loadCodeAssist"
            r"|onboardUser|retrieveUserQuota|listExperiments|fetchAdminControls)"
            r"|GET /v1internal[:/].*|POST /tokeninfo|GET /oauth2/v2/userinfo",
            token_endpoints=[address("https://oauth2.googleapis.com/token")],
            tokens={text_at(sign_in, "access_token"), text_at(sign_in, "refresh_token")},
        )
        account.add_address(text_at(variables, "CODE_ASSIST_ENDPOINT"))
        for host in ("cloudcode-pa", "oauth2", "www"):
            account.add_address(f"https://{host}.googleapis.com")
        yield account


def _keep_outside(settings: Settings, provider: Provider, variable: str, ending: str = "") -> None:
    key = settings.variables.get(variable, "").strip()
    if variable in settings.plan.passed:
        provider.tokens.add(key)
    elif key:
        placeholder = f"{PLACEHOLDER}-{variable}{ending}"
        # A key that is all ending is in the client's own file already.
        placeholder = key if ending == key else placeholder
        settings.plan.variables[variable] = placeholder
        provider.keys[placeholder] = key


def _has_credential(provider: Provider) -> bool:
    return bool(provider.keys) or any(provider.tokens)


def _json(settings: Settings, path: Path) -> Table:
    return settings.read(path, json.loads)


def _parse_dotenv(text: str) -> Table:
    return dict(re.findall(r"""(?m)^(?:export +)?(\w+) *= *["']?([^"'\s]*)""", text))
