import json

import pytest

from backburn.core.catalogue import Tuning
from backburn.core.errors import Invalid
from backburn.policyset.policy_edits import combined, differences, in_words
from backburn.policyset.policy_file import installed_pack, parse_policy_file, written
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.summary import dropped_settings, tuning_in_words


def parsed(source):
    return parse_policy_file(source, "file")


@pytest.mark.parametrize(
    ("setting", "typed", "meant"),
    [
        ("workspace_folders", "~/code/lib/", "~/code/lib"),
        ("workspace_folders", "$HOME/code/lib", "~/code/lib"),
        ("workspace_folders", "${HOME}/code/lib/**", "~/code/lib"),
        ("workspace_folders", " /srv//shop/./lib/**/* ", "/srv/shop/lib"),
        ("workspace_folders", "/srv/My Projects/café", "/srv/My Projects/café"),
        ("workspace_folders", "C:\\code\\lib\\", "C:/code/lib"),
        ("workspace_folders", "/usr/src/app", "/usr/src/app"),
        ("readable_sites", "HTTPS://Docs.Python.org/", "docs.python.org"),
        ("readable_sites", "*.python.org", "python.org"),
        ("readable_sites", ".python.org.", "python.org"),
        ("readable_sites", "https://docs.rs:443/*", "docs.rs"),
        ("readable_sites", "http://wiki.internal:8080", "wiki.internal:8080"),
        ("readable_sites", "intranet", "intranet"),
        ("readable_sites", "bücher.example", "xn--bcher-kva.example"),
        ("readable_sites", "shop.readthedocs.io", "shop.readthedocs.io"),
        ("protected_branches", "refs/heads/production", "production"),
        ("protected_branches", "release/*", "release/*"),
        ("protected_branches", "v1.2", "v1.2"),
    ],
)
def test_a_setting_is_read_as_people_type_it(setting, typed, meant):
    policies = PolicySet(parsed(f"{setting}: {json.dumps([typed, meant])}").document)
    assert policies.catalogue.tuning == Tuning(**{setting: (meant,)})


@pytest.mark.parametrize(
    ("setting", "typed", "cause"),
    [
        *(
            ("workspace_folders", wide, "far more than a project")
            for wide in ["/", "~", "~/", "/**", "$HOME", "/home", "/Users/ana", "/root/", "'C:\\'"]
        ),
        ("workspace_folders", "~/.ssh", "holds secrets"),
        ("workspace_folders", "/etc", "holds secrets"),
        ("workspace_folders", "~/.claude", "client's settings"),
        ("workspace_folders", "/usr/local/bin", "system's own"),
        ("workspace_folders", "../lib", "start with / or ~/"),
        ("workspace_folders", "/srv/shop/../..", "no `..`"),
        *(
            ("workspace_folders", glob, "not expanded")
            for glob in ["/srv/*/lib", "~/code/*", "~/code/*/", "~/code/{a,b}", "~/code/v[12]"]
        ),
        ("workspace_folders", "/srv/a, /srv/b", "one folder"),
        ("readable_sites", "com", "anyone can have"),
        ("readable_sites", "'*.co.uk'", "anyone can have"),
        ("readable_sites", "github.io", "anyone can have"),
        ("readable_sites", "https://github.com/acme", "has a path"),
        ("readable_sites", "docs.rs?q=1", "has a path"),
        ("readable_sites", "'*'", "not a site"),
        ("readable_sites", "docs.rs@evil.example", "not a site"),
        ("readable_sites", "docs.rs, python.org", "not a site"),
        ("readable_sites", "ftp://docs.rs", "not a site"),
        ("readable_sites", "docs.rs:99999", "not a site"),
        ("protected_branches", "origin/production", "Write production"),
        ("protected_branches", "refs/tags/v1", "not a branch"),
        ("protected_branches", "main develop", "one branch"),
        ("protected_branches", "release/.*", "a glob such as"),
        ("protected_branches", "release/", "a glob such as"),
        ("protected_branches", "1.10", "quotes"),
    ],
)
def test_a_setting_that_cannot_be_meant_is_refused_with_its_line(setting, typed, cause):
    with pytest.raises(Invalid, match=f"file:2: {setting}.0: ") as refused:
        parsed(f"{setting}:\n  - {typed}\n")
    assert cause in str(refused.value)


def test_states_depend_on_the_tuning_and_a_file_without_it_keeps_its_digest():
    def key(more):
        return PolicySet(parsed(f"extends: [default]\n{more}").document).policies[0].key

    tuned = [
        "readable_sites: [docs.rs]",
        "protected_branches: [docs.rs]",
        "workspace_folders: [/srv/a]",
    ]
    assert len({key(""), *map(key, tuned)}) == 4
    assert key("readable_sites: []\nworkspace_folders:\n") == key("")
    assert parsed("extends: [default]").document.keys() == {"own_domains", "tools", "policies"}


def test_an_entry_without_use_changes_only_what_it_gives():
    pack = installed_pack("coding").document["policies"]
    before = json.dumps(pack)
    file = parsed("""
extends: [coding]
policies:
  commands: {with: {push: deny}, approval: {timeout: 2h}}
  client_tools: {with: {rules: [{verdict: deny, tools: [Artifact]}]}}
  origin: {mode: shadow}
""")
    now = file.document["policies"]
    assert now["commands"]["with"] == pack["commands"]["with"] | {"push": "deny"}
    assert now["client_tools"]["with"]["rules"][1:] == pack["client_tools"]["with"]["rules"]
    assert now["origin"] == pack["origin"] | {"mode": "shadow"}
    assert json.dumps(pack) == before
    assert list(tuning_in_words(file, PolicySet(file.document))) == [
        "commands: `push` is deny, not ask; `approval` is {timeout: 2h}",
        "client_tools: 1 more in `rules`, before the pack's",
        "origin: `mode` is shadow, not enforce",
    ]


def test_an_entry_with_use_replaces_the_packs_and_says_what_that_drops():
    file = parsed("extends: [default]\npolicies: {commands: {use: shell, with: {push: allow}}}")
    assert file.document["policies"]["commands"]["with"] == {"push": "allow"}
    assert "drops that entry's `network`" in next(dropped_settings(file))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("extends: [coding]\npolicies: {comands: {mode: shadow}}", "Did you mean 'commands'?"),
        ("extends: [coding]\npolicies: {shell: {mode: shadow}}", "Did you mean 'commands'?"),
        ("extends: [coding]\npolicies: {commands: {with: {psh: allow}}}", "Did you mean 'push'?"),
        ("extends: [coding]\npolicies: {commands: {push: allow}}", "goes under `with`"),
        ("extends: [coding]\npolicies: {commands: {with: [push]}}", "should be a mapping"),
        ("extends: [coding]\npolicies: {commands: {with: {unresolved: allow}}}", "'ask' or 'deny'"),
        ("policies: {commands: {mode: shadow}}\nextends: [codng]", "Did you mean 'coding'?"),
        ("\npolicies: {commands: {with: {push: allow}}}", "use: this is required"),
        (
            "extends: [coding]\npolicies: {client_tools: {with: {rules: [{verdict: allow}]}}}",
            "never applies",
        ),
    ],
)
def test_a_mistake_in_an_entry_without_use_is_named(source, cause):
    with pytest.raises(Invalid, match="file:2: ") as refused:
        parsed(source)
    assert cause in str(refused.value)


def test_two_peoples_additions_to_one_list_are_combined():
    base = "readable_sites: [docs.rs]\n"
    theirs = "readable_sites: [python.org]\nprotected_branches: [live]\n"
    text, _ = combined(base, theirs, "readable_sites: [docs.rs, go.dev]\n")
    assert in_words(differences(written(base), written(text))) == (
        "removes the readable site docs.rs; adds the readable site go.dev, "
        "the readable site python.org, the protected branch live"
    )
