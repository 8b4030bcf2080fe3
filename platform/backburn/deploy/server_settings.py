"""The optional settings file. It holds secrets, so unlike the policy file it never enters the log."""

import base64
from datetime import timedelta
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from backburn.core.events import PersonRole
from backburn.core.settings import Duration, Settings
from backburn.files.problems import problems_with
from backburn.files.text_files import read_text
from backburn.files.yaml_files import YamlFile, without_empty


def _http_url(url: str) -> str:
    parts, is_one_word = urlsplit(url), url.isprintable() and " " not in url
    if not (parts.scheme in ("http", "https") and parts.hostname and is_one_word):
        raise ValueError("this should be a URL that starts with https:// or http://")
    return url


def _site(url: str) -> str:
    if urlsplit(url).path.strip("/"):
        raise ValueError("this should have no path; give Backburn a host name of its own")
    return url.rstrip("/")


def _webhook_secret(secret: str) -> str:
    try:
        if len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) >= 24:
            return secret
    except ValueError:
        pass
    raise ValueError("this should be whsec_ followed by the output of `openssl rand -base64 32`")


def _a_day_or_more(period: timedelta) -> timedelta:
    if period < timedelta(days=1):
        raise ValueError(
            "this is under a day, and would erase nearly every session. m is minutes: "
            "for months, write 6mo"
        )
    return period


Url = Annotated[str, AfterValidator(_http_url)]


class Oidc(Settings):
    issuer: Url
    client_id: str
    client_secret: str = Field(repr=False)
    roles: dict[str, list[PersonRole]] = Field(min_length=1)
    """The roles that each group gives."""
    groups_claim: str = "groups"
    name_claim: str = "email"
    scopes: list[str] = ["openid", "email", "profile"]


class Slack(Settings):
    url: Url = Field(repr=False)
    content: bool = False


class Webhook(Slack):
    secret: Annotated[str, AfterValidator(_webhook_secret)] = Field(repr=False)


class ServerSettings(Settings):
    public_url: Annotated[Url, AfterValidator(_site)] | None = None
    retention: Annotated[Duration, AfterValidator(_a_day_or_more)] | None = None
    oidc: Oidc | None = None
    webhook: Webhook | None = None
    slack: Slack | None = None


def load_settings(data: Path) -> ServerSettings:
    path = data / "settings.yaml"
    if not path.exists():
        return ServerSettings()
    file = YamlFile(read_text(path), str(path), may_be_empty=True)
    written = without_empty({} if file.value is None else file.value, "*", "*.*")
    if problems := problems_with(ServerSettings, written):
        raise file.error(problems)
    return ServerSettings.model_validate(written)
