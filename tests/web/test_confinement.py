"""What `backburn run` asks of the API."""

DOCUMENT = {
    "extends": ["coding"],
    "confinement": {"readable": ["~/sdk"], "tunnelled": ["Vault.Acme.example"]},
}


def test_an_agent_is_told_what_the_policy_file_adds_to_its_sandbox(server):
    assert server.get("/v1/confinement", "agent") == {
        "readable": ["~/sdk"],
        "writable": [],
        "hidden": [],
        "variables": [],
        "tunnelled": ["vault.acme.example"],
    }
    assert server.http.get("/v1/confinement").status_code == 401
    assert server.http.get("/v1/confinement", headers=server.headers("monitor")).status_code == 403


def test_a_call_is_recorded_under_the_command_that_made_it(server):
    session = server.session(confined=True)
    command = session.call("Bash", {"command": "make"})
    session.call("Read", during=command["id"])
    assert session.events()[-1]["confined"] is True
    server.session().call("Read", during=command["id"], status=422)
