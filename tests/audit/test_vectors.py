"""Published values: Certificate Transparency's Merkle test data, and Go's sumdb/note example."""

import base64
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from backburn.audit.merkle import Frontier, subtrees
from backburn.deploy.notes import Signer, Verifier

LEAVES = [
    "",
    "00",
    "10",
    "2021",
    "3031",
    "40414243",
    "5051525354555657",
    "606162636465666768696a6b6c6d6e6f",
]
ROOTS = [
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
    "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
    "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
    "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
]
SEED = base64.b64decode("AYEKFALVFGyNhPJEMzD1QIDr+Y7hfZx09iUvxdXHKDFz")[1:]
KEY = "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW"
TEXT = "If you think cryptography is the answer to your problem,\nthen you don't know what your problem is.\n"
SIGNATURE = (
    "x08go/ZJkuBS9UG/SffcvIAQxVBtiFupLLr8pAcElZInNIuGUgYN1FFYC2pZSNXgKvqfqdngotpRZb6KE6RyyBwJnAM="
)
NOTE = f"{TEXT}\n\u2014 PeterNeumann {SIGNATURE}\n"


def root_of(hashes):
    frontier = Frontier()
    for each in hashes:
        frontier.add(each)
    return frontier.root()


@pytest.mark.parametrize("size", range(9))
def test_rfc_6962_roots(size):
    assert (
        root_of(sha256(b"\0" + bytes.fromhex(leaf)).digest() for leaf in LEAVES[:size]).hex()
        == ROOTS[size]
    )


@given(st.lists(st.integers(0, 600), min_size=1, max_size=4))
def test_subtrees_cut_anywhere_give_the_same_root(cuts):
    hashes, frontier = [sha256(b"%d" % n).digest() for n in range(max(cuts))], Frontier()
    for cut in sorted(cuts):
        for height, index in subtrees(frontier.size, cut):
            frontier.add(root_of(hashes[index << height : (index + 1) << height]), height)
    assert frontier.root() == root_of(hashes)


def test_the_signed_note_example():
    signer = Signer("PeterNeumann", Ed25519PrivateKey.from_private_bytes(SEED))
    assert (signer.sign(TEXT), str(signer.verifier)) == (NOTE, KEY)
    assert Verifier.parse(KEY).open(NOTE + f"\u2014 witness {SIGNATURE}\n") == TEXT


@pytest.mark.parametrize(
    ("old", "new"), [("answer", "Answer"), ("nAM=", "nAN="), ("Neumann", "Newman"), ("\n\n", "\n")]
)
def test_a_changed_note_is_refused(old, new):
    with pytest.raises(ValueError, match="it"):
        Verifier.parse(KEY).open(NOTE.replace(old, new))
