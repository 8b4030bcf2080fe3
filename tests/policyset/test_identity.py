"""A policy's identity is its code and its parameters."""

import importlib
import sys

import pytest

from backburn.policyset import code_digest
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.registry import Registry, registry

POLICY = """
from backburn.core.policy import Policy
from . import (
    near,  # a comment (with brackets)
    nested,
)
from .nested.inner import LIMIT
import acme_beside as beside, other_vendor

class Acme(Policy):
    def judge(self, state, request):
        from acme.lazy.late import verdict
"""
FILES = {
    "acme/__init__.py": "",
    "acme/policy.py": POLICY,
    "acme/near.py": "",
    "acme/nested/__init__.py": "",
    "acme/nested/inner.py": "from ..far \\\n    import LIMIT\n",
    "acme/far.py": "LIMIT = 1\n",
    "acme/lazy/late.py": "raise SystemExit('it is not to be imported')\n",
    "acme/unused.py": "",
    "acme_beside.py": "",
}


@pytest.fixture
def install(tmp_path_factory):
    """Install a distribution in a new folder, and give its policy's digest."""

    def install(changed="", *, is_editable=False):
        site = tmp_path_factory.mktemp("site")
        source = tmp_path_factory.mktemp("source") if is_editable else site
        files = {source / name: text for name, text in FILES.items()} | {
            site / "other_vendor.py": "",
            site / "acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n",
            site / "acme-1.dist-info/RECORD": "acme.pth" if is_editable else "\n".join(FILES),
            site
            / "acme-1.dist-info/entry_points.txt": "[backburn.policies]\nacme=acme.policy:Acme",
        }
        if changed:
            files[source / changed] += "\nCHANGED = True\n"
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        with pytest.MonkeyPatch.context() as patch:
            for folder in (site, source):
                patch.syspath_prepend(folder)
            try:
                return Registry().find("acme").code
            finally:
                for name in [n for n in sys.modules if n.startswith(("acme", "other_vendor"))]:
                    del sys.modules[name]
                code_digest._find.cache_clear()
                code_digest._read.cache_clear()

    return install


def test_the_digest_is_the_same_wherever_and_however_it_is_installed(install):
    assert install() == install() == install(is_editable=True)


def test_the_digest_changes_with_exactly_the_distributions_files_that_are_imported(install):
    before = install()
    counted = {name for name in [*FILES, "other_vendor.py"] if install(name) != before}
    assert counted == set(FILES) - {"acme/unused.py"}


@pytest.mark.parametrize(
    ("module", "changed"),
    [
        ("backburn_policies.loop", {"loop"}),
        ("backburn_policies.provenance.memory", {"provenance"}),
        ("backburn.analysis.shell.git", {"loop", "provenance", "shell", "always"}),
        ("backburn.core.policy", {"loop", "provenance", "shell", "always"}),
        ("backburn.log.append", set()),
    ],
)
def test_backburns_own_code_counts_for_the_policies_that_run_it(monkeypatch, module, changed):
    importlib.import_module(module)  # it is still there
    before, read = registry().installed, code_digest._read
    monkeypatch.setattr(
        code_digest, "_read", lambda name: (b"new", read(name)[1]) if name == module else read(name)
    )
    after = Registry().installed
    watched = ("loop", "provenance", "shell", "always")
    assert {name for name in watched if after[name].code != before[name].code} == changed


def active(parameters=None, **document):
    entry = {"use": "always", "with": parameters or {}}
    return PolicySet({"policies": {"p": entry}, **document}).policies[0]


def test_the_catalogue_is_in_the_cache_key_and_not_in_the_identity():
    for document in ({"tools": {"search": {"effect": "read"}}}, {"own_domains": ["acme.example"]}):
        assert active(**document).version == active().version
        assert active(**document).key != active().key


def test_parameters_code_and_the_version_attribute_are_each_in_both(monkeypatch):
    found = [active(), active({"verdict": "deny"})]
    installed = registry().installed["always"]
    monkeypatch.setattr(installed.policy, "version", "2")
    found.append(active())
    edited = type(installed)(installed.policy, built_in=False, code="edited")
    monkeypatch.setitem(registry().installed, "always", edited)
    found.append(active())
    assert len({each.version for each in found}) == len({each.key for each in found}) == 4
