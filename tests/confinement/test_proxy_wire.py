"""What the proxy judges, and what it sends, byte for byte."""

import base64
import gzip
import hashlib
import socket
import ssl
import threading
import time
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from backburn.client.confinement.ip_addresses import is_public
from backburn.client.confinement.messages import Origin, Recognition
from backburn.client.confinement.plan import CannotConfine
from backburn.client.confinement.proxy import connections, server, sniff
from backburn.client.confinement.proxy.authority import Authority
from backburn.client.confinement.proxy.company import CompanyProxies
from backburn.client.confinement.proxy.hosts import parse_origin
from backburn.client.errors import Denied, Pending, Undecided
from tests.confinement.proxy_alone import ProxyAlone, response_from, rest_of
from tests.confinement.web import PIECE, CompanyProxy, Listener, Site, echo
from tests.running import eventually, free_port

MIB = 1024**2


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """Every name is this machine's loopback, and no look-up leaves the process."""
    names, real = [], socket.getaddrinfo

    def getaddrinfo(host, *more, **options):
        if host != "127.0.0.1":
            names.append(host)
        return real("127.0.0.1", *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr("backburn.client.confinement.proxy.trust._SYSTEM_BUNDLES", [])
    # A test that is slow to send must not be taken for a client that waits for the server.
    monkeypatch.setattr(connections, "_SERVER_FIRST_SECONDS", 60)
    return names


@pytest.fixture
def proxy(tmp_path):
    with ProxyAlone(tmp_path) as proxy:
        yield proxy


@pytest.fixture
def plain():
    with Site() as site:
        site.place = f"docs.example:{site.port}"
        site.url = f"http://{site.place}"
        yield site


@pytest.fixture
def secure(proxy):
    with Site(proxy.authority.context_for("docs.example")) as site:
        site.place = f"docs.example:{site.port}"
        site.url = f"https://{site.place}"
        yield site


@pytest.fixture(params=["plain", "secure"])
def site(request):
    return request.getfixturevalue(request.param)


def deny(tool, arguments):
    return Denied("Backburn denied this. Nobody named it.")


def get(place, path="/", more=""):
    return f"GET {path} HTTP/1.1\r\nHost: {place}\r\n{more}\r\n".encode()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_each_request_is_judged_and_connections_are_kept(proxy, site):
    assert proxy.http.get(f"{site.url}/a?q=1").text == "ok"
    assert proxy.http.head(f"{site.url}/b").headers["content-length"] == "2"
    assert proxy.http.post(f"{site.url}/c", content="é", headers={"X-Note": "n"}).text == "ok"
    sent = {"body": "é", "body_digest": sha256("é".encode()), "headers": {"x-note": "n"}}
    assert proxy.calls == [
        ("network.request", {"method": "GET", "url": f"{site.url}/a?q=1"}),
        ("network.request", {"method": "HEAD", "url": f"{site.url}/b"}),
        ("network.request", {"method": "POST", "url": f"{site.url}/c", **sent}),
    ]
    assert [each.target for each in site.received] == ["/a?q=1", "/b", "/c"]
    assert site.connections == 1


@pytest.mark.parametrize(("kind", "status"), [(Denied, 403), (Pending, 403), (Undecided, 503)])
def test_without_an_allow_nothing_is_resolved_or_sent(proxy, site, looked_up, kind, status):
    proxy.refuse = lambda *_: kind("Not now.\r\nSet-Cookie: a=\x1b[2J é")
    reply = proxy.http.post(site.url, content=PIECE * 12)
    assert (reply.status_code, reply.text) == (status, "Not now.  Set-Cookie: a= [2J é\n")
    assert "Not now." in reply.reason_phrase and "set-cookie" not in reply.headers
    assert proxy.http.head(site.url).status_code == status
    assert (looked_up, site.connections) == ([], 0)


def test_a_fault_in_the_launcher_sends_nothing(proxy, plain):
    proxy.refuse = lambda *_: KeyError("a bug")
    with pytest.raises(httpx.TransportError):
        proxy.http.get(plain.url)
    assert "dropped a connection" in proxy.told.pop()
    assert plain.connections == 0


def test_a_usual_header_is_shown_when_it_has_room_for_a_secret(proxy, plain):
    headers = {"user-agent": "curl/8.0 SECRET", "accept": "text/SECRET", "cookie": "a=SECRET"}
    headers["sec-websocket-key"] = "SECRETSECRETSECRETSECR=="
    proxy.http.get(plain.url, headers=headers)
    assert proxy.calls[0][1]["headers"] == headers


@pytest.mark.parametrize(
    ("content", "coding", "shown", "is_unread"),
    [
        (gzip.compress(b"the secret"), "gzip", "the secret", False),
        (gzip.compress(b"a") + gzip.compress(b"the secret"), "gzip", "", None),
        (b"\x1f\x8b\x08\x08\0\0\0\0\0\0the secret\0" + gzip.compress(b"a")[10:], "gzip", "", None),
        (gzip.compress(bytes(5 * MIB)), "gzip", "", True),
        (b"the secret", "br", "the secret", True),
        (b"\xff\xfethe secret\x00\xff", "identity", "the secret", True),
    ],
    ids=["gzip", "two members", "a file name", "a bomb", "unknown coding", "binary"],
)
def test_a_body_is_decoded_or_said_to_be_unread(proxy, plain, content, coding, shown, is_unread):
    proxy.http.post(plain.url, content=content, headers={"Content-Encoding": coding})
    call = proxy.calls[0][1]
    assert shown in call["body"] and len(call["body"]) <= MIB
    if is_unread is None:
        assert "the secret" in call["body"] or call["body_unread"]
    else:
        assert call.get("body_unread", False) == is_unread
    assert plain.received[0].digest == call["body_digest"] == sha256(content)


@pytest.mark.parametrize("size", [MIB, MIB + 1, 5 * MIB])
def test_the_digest_covers_all_of_a_large_upload(proxy, secure, size):
    content = b"a" * (size - 1) + b"z"
    assert proxy.http.put(secure.url, content=iter([content[:70_000], content[70_000:]])).is_success
    call = proxy.calls[0][1]
    assert (len(call["body"]), "body_unread" in call) == (MIB, size > MIB)
    assert secure.received[0].digest == call["body_digest"] == sha256(content)


@pytest.mark.parametrize("size", [1, MIB + 70_000])
def test_a_multipart_upload_is_the_same_request_when_made_again(proxy, plain, size):
    def form(boundary):
        return b"--%b\r\n\r\n%b\r\n--%b--\r\n" % (boundary, b"a" * size, boundary)

    for boundary in (b"SECRET0123456789ab", b"SECRETba9876543210"):
        body, kind = form(boundary), b"multipart/form-data; boundary=" + boundary
        pieces = iter([body[:9], body[9:-9], body[-9:]])  # each cuts a boundary
        assert proxy.http.post(plain.url, content=pieces, headers={"Content-Type": kind}).is_success
    assert proxy.calls[0] == proxy.calls[1]
    sent = plain.received[0].headers["content-type"].partition("=")[2]
    assert (
        plain.received[0].digest == proxy.calls[0][1]["body_digest"] == sha256(form(sent.encode()))
    )


def test_a_service_can_read_on_and_add_credentials_that_are_never_judged(proxy, secure):
    async def recognise(request):
        if request.target == "/whole":
            await request.read_rest()
        credentials = [(b"authorization", b"real"), (b"cookie", b"")]
        arguments = {"service": "model", "read": len(request.body) == 3 * MIB}
        return Recognition(arguments, False, credentials, wants_body=True)

    proxy.known, content = recognise, PIECE * 12
    for path in ("/whole", "/streamed"):
        headers = {"Authorization": "placeholder", "Cookie": "a"}
        assert proxy.http.post(secure.url + path, content=content, headers=headers).text == "ok"
        call, received = proxy.calls[-1][1], secure.received[-1]
        known = {"service": "model", "read": path == "/whole"}
        assert call == {"method": "POST", "url": secure.url + path, **known}
        assert received.headers["authorization"] == "real" and "cookie" not in received.headers
        assert received.digest == sha256(content)
    assert proxy.noted == [(200, b"ok")] * 2


def test_a_service_can_answer_or_word_the_refusal_itself(proxy, plain):
    proxy.known = Recognition(answer=204)
    assert proxy.http.post(plain.url, content=PIECE * 8).status_code == 204
    assert not proxy.calls
    proxy.known, proxy.refuse = Recognition(refusal=lambda why: (b"a/b", why.encode())), deny
    reply = proxy.http.post(plain.url, content="refs")
    assert (reply.status_code, reply.text) == (200, "Backburn denied this. Nobody named it.")
    assert plain.connections == 0


def test_a_download_arrives_whole(proxy, site):
    assert proxy.http.get(f"{site.url}/bytes/{8 * MIB}").content == PIECE * 32


def test_events_arrive_as_they_are_sent_and_a_broken_stream_is_not_made_whole(proxy, site):
    seen = threading.Event()

    def events(page):
        page.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
        seen.wait(20)

    site.pages["/events"] = events
    with proxy.http.stream("GET", f"{site.url}/events") as reply:
        pieces = reply.iter_raw()
        assert next(pieces) == b"one"
        seen.set()
        with pytest.raises(httpx.TransportError):
            next(pieces)


def test_a_response_that_ends_with_its_connection_arrives_whole(proxy, site):
    early = b"HTTP/1.1 103 Early Hints\r\n\r\n"
    site.pages["/old"] = lambda page: page.wfile.write(early + b"HTTP/1.0 200 OK\r\n\r\nall of it")
    assert proxy.http.get(f"{site.url}/old").text == "all of it"


def test_a_server_may_answer_before_it_has_taken_an_upload(proxy, plain):
    done = threading.Event()

    def refuse_early(page):
        page.wfile.write(b"HTTP/1.1 401 Who\r\nContent-Length: 0\r\n\r\n")
        done.wait(20)

    plain.pages["/in"], proxy.known = refuse_early, Recognition(is_body_judged=False)
    assert proxy.http.post(f"{plain.url}/in", content=PIECE * 80).status_code == 401
    done.set()


def test_only_a_read_is_repeated_when_a_kept_connection_fails(proxy, plain):
    tries = []
    plain.pages["/drop"] = lambda page: tries.append(page.command)
    for method in ("GET", "POST"):
        proxy.http.get(plain.url)
        assert proxy.http.request(method, f"{plain.url}/drop").status_code == 502
    assert tries == ["GET", "GET", "POST"]


def test_expect_is_answered_so_that_the_body_can_be_judged(proxy, plain):
    head = get(plain.place, f"{plain.url}/", "Expect: 100-continue\r\nContent-Length: 2\r\n")
    with proxy.open(head.replace(b"GET", b"PUT")) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"hi")
        assert response_from(connection) == (200, b"ok")
    assert proxy.calls[0][1]["body"] == "hi" and "expect" not in plain.received[0].headers


def test_a_websocket_is_judged_as_one(proxy):
    tls = proxy.authority.context_for("docs.example")
    with serve(lambda peer: [peer.send(each) for each in peer], "127.0.0.1", 0, ssl=tls) as sockets:
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        place = f"docs.example:{sockets.socket.getsockname()[1]}"
        with connect(f"wss://{place}/live", sock=proxy.tunnel(place), ssl=proxy.trust) as peer:
            peer.send(PIECE)
            assert peer.recv(20) == PIECE
    [(_, call)] = proxy.calls
    assert (call["url"], call["upgrade"]) == (f"https://{place}/live", True)
    assert "sec-websocket-key" not in call["headers"]


def test_a_held_request_ends_when_its_program_leaves(proxy, plain, monkeypatch):
    monkeypatch.setattr(server, "_GRACE_SECONDS", 0.05)
    proxy.is_holding = True
    with proxy.open(get(plain.place, f"{plain.url}/")):
        eventually(lambda: proxy.calls)
    eventually(lambda: proxy.abandoned)
    assert plain.connections == 0


def test_connections_past_the_limit_are_refused_at_once(proxy, monkeypatch):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 2)
    with proxy.open(), proxy.open(), proxy.open() as third:
        assert response_from(third)[0] == 503


# Requests that could be read in two ways

AMBIGUOUS = {
    "POST {url}/ HTTP/1.1|Host: {place}|Content-Length: 5|Transfer-Encoding: chunked||0||": 400,
    "POST {url}/ HTTP/1.1|Host: {place}|Content-Length: 1|Content-Length: 2||ab": 400,
    "POST {url}/ HTTP/1.1|Host: {place}|Transfer-Encoding: gzip, chunked||0||": 400,
    "POST {url}/ HTTP/1.1|Host: {place}|Transfer-Encoding : chunked||0||": 400,
    "POST {url}/ HTTP/1.1|Host: {place}|Transfer-Encoding: chunked||1|abc|0||": 400,
    "GET {url}/ HTTP/1.1|Host: {place}|A: b\rHost: other.example||": 400,
    "GET {url}/ HTTP/1.1|Host: {place}|Host: other.example||": 400,
    "GET {url}/ HTTP/1.1|Host: {place}|X-HTTP-Method-Override: POST||": 400,
    "GET {url}/ HTTP/1.1|Host: {place}|X_HTTP_Method_Override: POST||": 400,
    "GET {url}/ HTTP/1.1|Host: {place}|A: " + "a" * 400_000 + "||": 400,
    "get {url}/ HTTP/1.1|Host: {place}||": 400,
    "GET {url}/#data HTTP/1.1|Host: {place}||": 400,
    "GET http://other.example@{place}/ HTTP/1.1|Host: {place}||": 400,
    "GET {url}\\@other.example/ HTTP/1.1|Host: {place}||": 400,
    "GET ftp://{place}/ HTTP/1.1|Host: {place}||": 400,
    "GET / HTTP/1.1|Host: {place}||": 400,
    "CONNECT docs.example HTTP/1.1|Host: docs.example||": 400,
    "CONNECT docs.example:99999 HTTP/1.1|Host: docs.example||": 400,
    "TRACE {url}/ HTTP/1.1|Host: {place}||": 405,
    "GET {url}/ HTTP/1.1|Host: other.example||": 421,
    "GET {url}/ HTTP/1.1|Host: docs.example:1||": 421,
}


def test_an_ambiguous_request_is_refused_unjudged(proxy, plain):
    for text, status in AMBIGUOUS.items():
        request = text.format(url=plain.url, place=plain.place).replace("|", "\r\n")
        with proxy.open(request.encode()) as connection:
            assert response_from(connection)[0] == status, text[:100]
    assert (proxy.calls, plain.connections) == ([], 0)


def test_what_was_not_judged_is_not_sent(proxy, plain):
    proxy.refuse = lambda _, call: "/second" in call["url"] and deny(_, call)
    first = get(
        plain.place,
        f"{plain.url}/first",
        "Connection: upgrade, host, x-hop\r\nX-Hop: 1\r\nUpgrade: h2c\r\n"
        "Proxy-Authorization: a\r\nTransfer-Encoding: chunked\r\n",
    )
    body = b"1;note=SECRET\r\na\r\n0\r\nTrailer: SECRET\r\n\r\n"
    second = get(plain.place, f"{plain.url}/second", "Connection: close\r\n")
    with proxy.open(first + body + second) as connection:
        assert b"okHTTP/1.1 403" in rest_of(connection)
    [received] = plain.received
    assert received.headers == {"host": plain.place, "content-length": "1"}
    assert proxy.calls[0][1]["body"] == "a"


def test_a_declined_upgrade_opens_no_tunnel(proxy, plain):
    proxy.refuse = lambda _, call: "upgrade" not in call and deny(_, call)
    upgrade = get(plain.place, more="Connection: Upgrade\r\nUpgrade: websocket\r\n")
    with proxy.tunnel(plain.place) as connection:
        connection.sendall(upgrade + get(plain.place, "/second", "Connection: close\r\n"))
        assert b"okHTTP/1.1 403" in rest_of(connection)
    assert len(plain.received) == 1


def test_names_inside_a_tunnel_must_be_the_one_it_was_opened_to(proxy, secure):
    with pytest.raises(ssl.SSLError, match="UNRECOGNIZED_NAME"):
        proxy.trust.wrap_socket(proxy.tunnel(secure.place), server_hostname="other.example")
    for request in (get("other.example"), get(secure.place, "https://other.example/")):
        tunnel = proxy.tunnel(secure.place)
        with proxy.trust.wrap_socket(tunnel, server_hostname="docs.example") as connection:
            connection.sendall(request)
            assert response_from(connection)[0] == 421
    assert (proxy.calls, secure.connections) == ([], 0)


@pytest.mark.parametrize(
    ("written", "host"),
    [
        ("Docs.Example.", "docs.example"),
        ("2130706433", "127.0.0.1"),
        ("0x7f.1", "127.0.0.1"),
        ("[::ffff:127.0.0.1]", "127.0.0.1"),
        ("[0:0::1]:80", "::1"),
    ],
)
def test_a_host_has_one_spelling(written, host):
    assert parse_origin("http", written) == Origin("http", host, 80)


# Certificates


def test_a_site_that_the_engineer_would_not_trust_gets_nothing(proxy, tmp_path):
    stranger = Authority(tmp_path).context_for("docs.example")
    misnamed = proxy.authority.context_for("other.example")
    misnamed.sni_callback = None
    for context in (stranger, misnamed):
        with Site(context) as site:
            reply = proxy.http.get(f"https://docs.example:{site.port}/")
        assert reply.status_code == 502 and "certificate is not trusted" in reply.text
        assert not site.received


def test_the_person_is_told_once_of_a_program_that_pins(proxy, secure):
    pinned = ssl.create_default_context(cadata=proxy.authority.certificate.decode())
    for _ in range(2):
        with pytest.raises(ssl.SSLCertVerificationError):
            pinned.wrap_socket(proxy.tunnel(secure.place), server_hostname="docs.example")
    [line] = eventually(lambda: proxy.told)
    assert "docs.example" in line and "tunnelled" in line


def test_a_tunnelled_host_shows_its_own_certificate_and_no_other_site(proxy, secure):
    proxy.plan.tunnelled.append("*.example")
    pinned = ssl.create_default_context(cadata=proxy.authority.certificate.decode())
    with pinned.wrap_socket(proxy.tunnel(secure.place), server_hostname="docs.example") as tls:
        tls.sendall(get(secure.place))
        assert response_from(tls) == (200, b"ok")
    assert proxy.calls == [("network.connect", {"host": "docs.example", "port": secure.port})]
    received = []
    with Listener(lambda connection: received.append(connection.recv(100))) as listener:
        with pytest.raises(OSError):
            tunnel = proxy.tunnel(f"docs.example:{listener.port}")
            pinned.wrap_socket(tunnel, server_hostname="other.example")
        assert eventually(lambda: received) == [b""]
    proxy.refuse = deny
    with pytest.raises(httpx.ProxyError, match="Nobody named it"):
        proxy.http.get(secure.url)


def test_only_certificates_go_inside_and_no_password_of_a_proxy(tmp_path):
    root = Authority(tmp_path).certificate
    key = b"-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----\n"
    (tmp_path / "own.pem").write_bytes(root + key)
    outside = {
        "REQUESTS_CA_BUNDLE": str(tmp_path / "own.pem"),
        "npm_config_https_proxy": "http://ada:SECRET@proxy.example",
        "npm_config_noproxy": "acme.example",
        "JAVA_HOME": "/opt/java",
        "JAVA_TOOL_OPTIONS": "-Xmx1g -Dhttp.proxyPassword=SECRET",
    }
    plan = ProxyAlone(tmp_path, outside).plan
    assert root in plan.files[Path(plan.variables["REQUESTS_CA_BUNDLE"])]
    assert "SECRET" not in f"{plan.files} {outside | plan.variables}"
    assert plan.variables["npm_config_noproxy"] == plan.variables["no_proxy"] == ""
    assert plan.variables["JAVA_TOOL_OPTIONS"].startswith("-Xmx1g ")


# Other protocols


def test_roots_that_the_command_could_have_written_are_not_trusted(tmp_path, capfd):
    planted = Authority(tmp_path).certificate.strip()
    (tmp_path / "project").mkdir()
    (tmp_path / "project/0.0").write_bytes(planted)
    outside = {"SSL_CERT_FILE": "0.0", "SSL_CERT_DIR": str(tmp_path / "project")}
    plan = ProxyAlone(tmp_path, outside).plan
    assert planted not in plan.files[Path(plan.variables["SSL_CERT_FILE"])]
    assert "ignores the certificates" in capfd.readouterr().err


def test_another_protocol_is_judged_by_host_and_port(proxy):
    with Listener(echo) as listener:
        place = f"db.example:{listener.port}"
        with proxy.tunnel(place) as connection:
            connection.sendall(b"SSH-2.0-test\r\n")
            connection.shutdown(socket.SHUT_WR)
            assert rest_of(connection) == b"SSH-2.0-test\r\n"
        assert proxy.calls == [("network.connect", {"host": "db.example", "port": listener.port})]
        proxy.refuse = deny
        with proxy.tunnel(place) as connection:
            connection.sendall(b"\x00data")
            assert b"Nobody named it" in rest_of(connection)
        assert listener.connections == 1


def test_a_tunnel_is_closed_when_its_session_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("backburn.client.confinement.stops._EVERY_SECONDS", 0.02)
    with (
        Listener(echo) as listener,
        ProxyAlone(tmp_path) as proxy,
        proxy.tunnel(f"db.example:{listener.port}") as connection,
    ):
        for _ in range(2):
            connection.sendall(b"\x00data")
            assert connection.recv(100) == b"\x00data"
            time.sleep(0.05)
        proxy.has_been_stopped = True
        assert rest_of(connection) == b""


def test_another_protocol_works_under_tls_and_when_the_server_speaks_first(proxy, monkeypatch):
    monkeypatch.setattr(connections, "_SERVER_FIRST_SECONDS", 0.3)

    def greet(connection):
        connection.sendall(b"220 ready\r\n")
        echo(connection)

    with Listener(greet, proxy.authority.context_for("mail.example")) as listener:
        tunnel = proxy.tunnel(f"mail.example:{listener.port}")
        with proxy.trust.wrap_socket(tunnel, server_hostname="mail.example") as connection:
            assert connection.recv(100) == b"220 ready\r\n"
            connection.sendall(b"QUIT\r\n")
            assert connection.recv(100) == b"QUIT\r\n"
    assert {tool for tool, _ in proxy.calls} == {"network.connect"}


def test_waiting_or_sending_slowly_does_not_hide_a_request(proxy, plain, secure, monkeypatch):
    monkeypatch.setattr(sniff, "_UNFINISHED_SECONDS", 0.02)
    monkeypatch.setattr(connections, "_SERVER_FIRST_SECONDS", 0.02)
    proxy.refuse = lambda tool, call: tool == "network.request" and deny(tool, call)
    tunnel = proxy.tunnel(secure.place)
    eventually(lambda: secure.connections)
    with proxy.trust.wrap_socket(tunnel, server_hostname="docs.example") as connection:
        connection.sendall(get(secure.place))
        assert response_from(connection)[0] == 403
    monkeypatch.setattr(connections, "_SERVER_FIRST_SECONDS", 60)
    for start, rest in ((b"G", get(plain.place)[1:]), (b"\r\n", get(plain.place))):
        with proxy.tunnel(plain.place) as connection:
            connection.sendall(start)
            time.sleep(0.1)
            connection.sendall(rest)
            assert response_from(connection)[0] in (400, 403)
    assert not secure.received and not plain.received


def test_a_web_port_carries_only_http(proxy, plain, monkeypatch):
    monkeypatch.setattr(connections, "_WEB_PORTS", (plain.port,))
    with proxy.tunnel(plain.place) as connection:
        connection.sendall(b"\x00\r\n" + get(plain.place))
        assert b"only HTTP" in rest_of(connection)
    assert (proxy.calls, plain.connections) == ([], 0)


# Addresses


def test_a_name_for_a_private_address_is_judged_again_once(proxy, plain):
    proxy.are_names_known = False
    proxy.refuse = lambda tool, call: tool == "network.connect" and deny(tool, call)
    assert proxy.http.get(plain.url).status_code == 403
    address = {"host": "127.0.0.1", "port": plain.port, "name": "docs.example"}
    assert (proxy.calls[-1], plain.connections) == (("network.connect", address), 0)
    proxy.refuse, proxy.calls = lambda *_: None, []
    plain.pages["/"] = lambda page: page.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    assert all(proxy.http.get(plain.url).is_success for _ in range(2))
    assert [tool for tool, _ in proxy.calls].count("network.connect") == 1


def test_which_addresses_are_public():
    private = "10.1.2.3 127.0.0.2 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 fd00::1 64:ff9b::a01:203"
    assert not any(is_public(ip_address(each)) for each in private.split())
    assert all(is_public(ip_address(each)) for each in ("8.8.8.8", "64:ff9b::808:808"))


def test_backburns_own_server_is_out_of_reach_under_any_name(tmp_path, plain):
    with ProxyAlone(tmp_path, url=f"http://127.0.0.1:{plain.port}") as proxy:
        for host in ("127.0.0.1", "localhost", "2130706433", "0.0.0.0", "[::1]", "docs.example"):
            place = f"{host}:{plain.port}"
            with proxy.open(get(place, f"http://{place}/")) as connection:
                status, text = response_from(connection)
            assert status == 403 and b"own server" in text, host
        with proxy.tunnel(plain.place) as connection:
            connection.sendall(b"\x00")
            assert b"own server" in rest_of(connection)
    assert plain.connections == 0


def test_localhost_is_the_sandbox_first_and_then_this_machine(proxy, plain):
    with Site() as inside:
        proxy.inside[plain.port] = inside.port
        url, host = f"http://localhost:{plain.port}/", {"Host": "app.test"}
        assert proxy.http.post(url, content=iter([b"a", PIECE]), headers=host).text == "ok"
        assert inside.received[0].headers["host"] == "app.test"
        assert inside.received[0].digest == sha256(b"a" + PIECE)
        with proxy.tunnel(f"127.0.0.1:{plain.port}") as connection:
            connection.sendall(get("localhost"))
            assert response_from(connection) == (200, b"ok")
        assert (len(inside.received), proxy.calls, plain.connections) == (2, [], 0)
    proxy.inside.clear()
    assert proxy.http.get(f"http://localhost:{plain.port}/").text == "ok"
    assert len(proxy.calls) == len(plain.received) == 1


def test_a_port_where_nothing_listens_fails_as_usual_and_asks_nobody(proxy):
    with pytest.raises(httpx.TransportError):
        proxy.http.get(f"http://localhost:{free_port()}/")
    as_urllib = {"User-Agent": "Python-urllib/3.12"}
    assert proxy.http.get(f"http://localhost:{free_port()}/", headers=as_urllib).status_code == 502
    with pytest.raises(httpx.ProxyError, match="Nothing is listening"):
        proxy.http.get(f"https://localhost:{free_port()}/")
    assert not proxy.calls


def test_a_service_on_loopback_is_judged_even_without_the_proxy_variables(tmp_path, plain):
    with (
        ProxyAlone(tmp_path, ports=[plain.port]) as proxy,
        proxy.open(get(f"127.0.0.1:{plain.port}"), proxy.listeners[plain.port]) as connection,
    ):
        assert response_from(connection) == (200, b"ok")
        connection.sendall(get("other.example"))
        assert response_from(connection)[0] == 421
    assert [call["url"] for _, call in proxy.calls] == [f"http://127.0.0.1:{plain.port}/"]


# A company's proxy


@pytest.mark.parametrize("scheme", ["http", "https", "socks5h"])
def test_the_way_out_goes_through_a_company_proxy(tmp_path, proxy, site, looked_up, scheme):
    tls = proxy.authority.context_for("127.0.0.1") if scheme == "https" else None
    with CompanyProxy(site.port, tls) as company:
        outside = {"ALL_PROXY": f"{scheme}://ada:p%40ss@127.0.0.1:{company.port}"}
        with ProxyAlone(tmp_path, outside, authority=proxy.authority) as behind:
            assert behind.http.get(f"{site.url}/bytes/{MIB}").content == PIECE * 4
    asked = b"".join(company.asked)
    assert b"docs.example" in asked and not looked_up
    assert (b"p@ss" if scheme == "socks5h" else base64.b64encode(b"ada:p@ss")) in asked
    assert not site.tls or "proxy-authorization" not in site.received[0].headers


def test_no_proxy_and_loopback_go_direct():
    exceptions = ".acme.example, wiki.example:8080,10.0.0.0/8"
    proxies = CompanyProxies({"https_proxy": "proxy.example:3128", "NO_PROXY": exceptions})
    direct = ["acme.example", "a.acme.example", "wiki.example:8080", "10.1.2.3", "localhost"]
    through = ["notacme.example", "wiki.example", "192.0.2.1"]
    chosen = [each for each in direct + through if proxies.choose(parse_origin("https", each))]
    assert chosen == through
    with pytest.raises(CannotConfine, match="https_proxy should be") as raised:
        CompanyProxies({"https_proxy": "gopher://ada:SECRET@proxy.example"})
    assert "SECRET" not in str(raised.value)
