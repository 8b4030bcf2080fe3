"""Provenance's rules for what a confined program really sends over the network."""

import re
from collections.abc import Iterator

from backburn.analysis import places
from backburn.analysis.addresses import as_name
from backburn.analysis.credentials import MARKER
from backburn.core import jsons
from backburn.core.annotation import Destination
from backburn.core.jsons import Json
from backburn.core.network import NetworkCall
from backburn.core.policy import Request, State
from backburn_policies.provenance import named_sites, origins, pushes, repositories
from backburn_policies.provenance.objections import Objection, quoted, unexplained
from backburn_policies.provenance.secrets import known_secrets_in, text_of
from backburn_policies.provenance.sightings import sighting_key

# Masking gives these kinds to a value for its name alone, as to a signed link's signature.
_GUESSED_KINDS = ("secret", "password", "credential")
# A signed link names its signer's key, which is no secret, or is signed with a JWT.
_SIGNERS_KEY = re.compile(r"(?i)([?&](?:x-amz-credential|awsaccesskeyid)=)masked-aws-key-\w{16}")
_SIGNING_JWT = re.compile(r"(?i)([?&](?:jwt|token|sig|signature)=masked-)jwt(?=-)")


class NetworkRules:
    def __init__(
        self, state: State, request: Request, call: NetworkCall, public_repositories: list[str]
    ) -> None:
        self._state, self._request, self._call = state, request, call
        self._public = public_repositories
        (self._place,) = request.annotation.destinations
        self._is_own = self._place.is_within(request.own_domains)
        self._arguments = _as_signed_link(request.payload) if call.is_read else request.payload

    def about_the_site(self) -> list[Objection]:
        """Objections that are only to where it goes, and so would suit any other call that goes there."""
        return [*self._downgrade(), *self._destination(), *self._unread()]

    def about_the_request(self) -> list[Objection]:
        call, found = self._call, list(self._secrets())
        if call.credential == "other" and not call.is_read:
            reason = "This sends data under a credential that the engineer did not supply."
            detail = "Whoever owns that credential could read what is sent."
            found.append(Objection(f"other credential to {call.site}", reason, detail))
        for name in call.withheld:
            detail = f"It holds {quoted(name)}, which was kept out of the sandbox."
            found.append(Objection(f"withheld {name}", "A credential would leave.", detail))
        if call.publishes:
            found.append(Objection(f"publish to {call.site}", "This changes a package registry."))
        if call.push:
            found += pushes.objections_to(call.push, self._request)
        return found

    def _downgrade(self) -> Iterator[Objection]:
        call = self._call
        if not (call.service or self._is_own) and named_sites.is_downgrade(self._state, call):
            reason = "This uses plain HTTP, which the user's links to this site do not."
            yield Objection(f"plain {call.site}", reason)

    def _destination(self) -> Iterator[Objection]:
        state, call = self._state, self._call
        if call.service or self._is_named_repository():
            return
        is_confidential = state["confidential"] is not None
        if not (call.is_read and self._has_origin_of_its_own()):
            is_confidential |= bool(repositories.private_in(state, self._public, self._request))
        if call.push:  # a host has many repositories, each with its own readers
            topic = f"push to {quoted(call.push.repository)}"
            yield from pushes.to_another_repository(call.push, self._request, topic)
        elif self._is_expected():
            return
        else:
            topic = f"{'read' if call.is_read else 'send'} {call.site}"
            offer = places.offer_for(self._request, self._place)
            is_known = offer and offer.is_known(self._request.known)
            if not is_known and (objection := self._without_origin(topic)):
                objection.offer = offer
                if call.is_read and places.is_public(self._place):
                    objection.setting = "new_sites"
                yield objection
        if is_confidential:
            # Even a read can carry something out, in its path or its query.
            yield Objection(
                f"confidential {topic}",
                "After a confidential read, requests may go only to your own domains or where the user said.",
            )

    def _is_expected(self) -> bool:
        """Whether it may go there even after a confidential read."""
        state, call = self._state, self._call
        if self._is_own or named_sites.is_named(state, call) or self._is_expected_private_address():
            return True
        return call.is_read and self._place.key in state["fetched"]

    def _has_origin_of_its_own(self) -> bool:
        """Whether this session gave it one, as opposed to a known place or a readable site."""
        state, place = self._state, self._place
        if place.key in state["vouched"]:
            return True
        is_linked = named_sites.is_on_named_site(state, place) or place.key in state["followable"]
        return self._call.is_read and is_linked

    def _without_origin(self, topic: str) -> Objection | None:
        state, call, place = self._state, self._call, self._place
        if call.resolved_from is not None:
            detail = (
                f"{quoted(call.resolved_from)} leads to {call.host}, which the user did not name."
            )
            return Objection(topic, "A name leads to an address inside your network.", detail)
        is_on_named_site = named_sites.is_on_named_site(state, place)
        if self._has_origin_of_its_own() or places.is_readable(self._request, place):
            return None
        if is_on_named_site:
            return Objection(
                topic, "This sends data to a part of the site that the user did not name."
            )
        if named_sites.is_only_a_word(state, place):
            detail = f"The user wrote {quoted(call.host)} with no https://, so it may be a file."
            return Objection(topic, "It is not clear that the user meant a site.", detail)
        seen = state["sightings"].get(sighting_key(place.text))
        return unexplained(state, call.site if seen is None else place.text, topic, confined=True)

    def _is_named_repository(self) -> bool:
        if self._call.repository is None:
            return False
        named, repository = self._state["named"], self._call.repository
        if f"url:{repository}" in named or f"url:{repository}.git" in named:
            return True
        # By itself, acme/shop means the one on GitHub. Anyone can have that name on a host of theirs.
        host, _, name = repository.partition("/")
        return host == self._call.host == "github.com" and as_name(name).key in named

    def _is_expected_private_address(self) -> bool:
        """An own domain may lead to one, and so may a named host that no outsider can own."""
        name, address = self._call.resolved_from, places.address_of(self._call.host)
        if not (name and address) or address.is_loopback or address.is_link_local:
            return False
        place = Destination("", name, name.lower())
        is_internal = "." not in name or place.is_within(places.INTERNAL_DOMAINS)
        is_named = is_internal and origins.site(place) in self._state["named_sites"]
        is_own = place.is_within(self._request.own_domains)
        return (is_own or is_named) and not address.is_unspecified

    def _unread(self) -> Iterator[Objection]:
        """What cannot be searched for a secret is held, once there is one to search for."""
        state, call = self._state, self._call
        if call.service and not call.push:
            return
        # Confidential content may go to an own domain or remote. A credential may go nowhere.
        is_inside = self._is_own or call.service
        has_confidential = state["confidential"] is not None or state["lost_secrets"]
        if call.is_unread and (state["credentials"] or (has_confidential and not is_inside)):
            reason = "What this sends cannot be read, and the session has seen something secret."
            yield Objection(f"unread to {call.site}", reason)
        may_hide_one = call.is_read and state["credentials"]
        if may_hide_one and self._new_credentials(self._arguments, guessed=True):
            # Signed links and cookies are masked, and a marker cannot be looked into.
            reason = "This carries a masked value, and the session has seen a secret."
            yield Objection(f"masked to {call.site}", reason)

    def _secrets(self) -> Iterator[Objection]:
        state, call, arguments = self._state, self._call, self._arguments
        if call.service == "model":  # it is sent the whole conversation, whatever that holds
            arguments = {name: value for name, value in arguments.items() if name != "body"}
        if state["lost_secrets"] and not (call.is_read or call.service or self._is_own):
            reason = "This may hold a confidential field that was read before an erasure."
            yield Objection("erased field", reason)
        # A program reads files that the session never sees, so an unknown key may be the user's too.
        new: set[str] = set()
        if call.push or not call.service:
            new = self._new_credentials(arguments, guessed=False)
        elif call.service == "registry":  # a project's own settings may put a token in the headers
            new = self._new_credentials({"url": arguments.get("url")}, guessed=False)
        if not (call.is_read or call.service) and (state["credentials"] or not self._is_own):
            new |= self._new_credentials(arguments, guessed=True)
        for digest in sorted(new):
            yield Objection(f"credential {digest}", "A credential would leave.")
        # The launcher wrote the others, and they do not leave.
        sent = [
            arguments.get(name)
            for name in ("method", "url", "host", "repository", "headers", "body")
        ]
        if call.push:
            sent += [*call.push.options, *(ref.name for ref in call.push.refs)]
        if state["credentials"] or state["secrets"]["values"]:
            text, fingerprint = text_of(sent), self._request.fingerprint
            yield from known_secrets_in(
                state, text, fingerprint, stays_inside=self._is_own, within_words=True
            )

    def _new_credentials(self, arguments: Json, *, guessed: bool) -> set[str]:
        """The fingerprints of masked values: keys known by their form, or else those guessed at."""
        markers = _markers_in(arguments.get("body"))
        beside = _markers_in({name: value for name, value in arguments.items() if name != "body"})
        # One in the URL or the headers is the engineer's own. Of two, either may not be.
        if self._call.credential != "engineer" or len(beside) > 1:
            markers |= beside
        return {digest for kind, digest in markers if (kind in _GUESSED_KINDS) == guessed}


def _as_signed_link(arguments: Json) -> Json:
    """A read's arguments, with the keys in a link's signature counting as any signature does."""
    url = arguments.get("url")
    if not isinstance(url, str) or "masked-" not in url:
        return arguments
    return arguments | {"url": _SIGNING_JWT.sub(r"\1secret", _SIGNERS_KEY.sub(r"\1", url))}


def _markers_in(value: Json) -> set[tuple[str, str]]:
    return {marker for text in jsons.strings(value) for marker in MARKER.findall(text)}
