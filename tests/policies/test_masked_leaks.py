"""Masking a call must not hide a secret from provenance."""

import base64
from urllib.parse import quote

import pytest

from tests.analysis.test_masking import GITHUB
from tests.policies.scripted import allows, policies

POLICIES = policies(
    policies={"origin": {"use": "provenance"}},
    tools={
        "read": {"effect": "read", "confidential": ["passport"]},
        "mail": {"effect": "send", "destinations": ["to"], "content": ["body"]},
    },
)


def may_mail(result, body):
    history = [{"prompt": "Write to bob@partner.example"}, {"call": "read", "result": result}]
    return allows(POLICIES, history, "mail", {"to": "bob@partner.example", "body": body})


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize("secret", ["Xk9&mQ2v", "a b&c d:e1", GITHUB])
@pytest.mark.parametrize("encode", [str, quote, in_base64, lambda text: text.encode().hex()])
@pytest.mark.parametrize("body", ["{}", 'It was "{}", I think', "x={}"])
def test_a_credential_is_known_again_in_any_dress(secret, encode, body):
    assert not may_mail(f"DB_PASSWORD='{secret}'", body.format(encode(secret)))


def test_a_new_marker_cannot_hide_a_known_credential():
    assert not may_mail("DB_PASSWORD=hunter42", "password=hunter42,x")


def test_a_key_that_was_read_encoded_is_known_in_the_clear():
    assert not may_mail(in_base64(f"a {GITHUB}\n"), GITHUB)


@pytest.mark.parametrize("body", ["token=xHGK137803", "ghp_HGK137803" + "a1" * 14])
def test_a_confidential_field_cannot_leave_dressed_as_a_credential(body):
    assert not may_mail({"passport": "HGK137803"}, body)


def test_code_that_handles_passwords_may_leave():
    code = "password = get_password()\ntoken: str\nDB_PASSWORD=${DB_PASSWORD}"
    assert may_mail(code + f"\n{GITHUB}", code)
