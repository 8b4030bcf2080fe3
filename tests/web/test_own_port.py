"""An agent may read from its own machine, but not from Backburn, whichever port that was given."""

from tests.running import free_port

DOCUMENT = {"extends": ["coding"]}


def test_the_servers_own_port_is_no_plain_read(server):
    def verdict(url):
        return server.session().call("Bash", {"command": f"curl {url}/healthz"})["verdict"]

    assert verdict(f"localhost:{free_port()}") == "allow"
    assert verdict(f"localhost:{server.port}") == "ask"
