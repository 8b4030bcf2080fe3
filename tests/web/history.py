"""A little of everything in a server's log, so that hostile requests can name things that exist."""

from tests.running import eventually, risk

DOCUMENT = {"extends": ["coding"], "policies": {"risk": risk("ask")}}


def make_history(server):
    """Real values for each parameter that names something."""
    session = server.session(user="ana").read_twice()
    session.prompt("Mail \0\ud800 to ana@acme.example")
    session.run("Read", {"file_path": "\ud800"}, {"\ud800": [10**400]})
    asks = [session.call("send_report", {"to": f"\ud800{n}"}) for n in range(8)]
    server.answer(asks[0], grant={"pin": ["to"]}).raise_for_status()
    grants = eventually(lambda: server.get("/v1/grants")["items"])
    return {
        "session_id": [session.id, session.child().call("Read")["session_id"]],
        "decision_id": [ask["id"] for ask in asks],
        "approval_id": [ask["approval_id"] for ask in asks],
        "grant_id": [grant["id"] for grant in grants],
    }
