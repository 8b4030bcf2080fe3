"""What the server recorded of one agent's confined runs."""

from tests.running import new_id


class Record:
    """Gives the machine a token of its own, so that the agent's decisions are this test's alone."""

    def __init__(self, server, env):
        self.server, self.agent = server, f"agent-{new_id()}"
        env |= {"BACKBURN_URL": server.url, "BACKBURN_TOKEN": server.token(self.agent, "agent")}

    def decisions(self, **filters):
        found = self.server.get("/v1/decisions", agent=self.agent, limit=500, **filters)["items"]
        return [each for each in reversed(found) if each.get("tool") != "backburn_install_check"]

    def trees(self):
        found = self.server.get("/v1/sessions", agent=self.agent)["items"]
        return [each for each in found if not each["name"].startswith("install-")]

    def in_full(self, **filters):
        return [
            self.server.get(f"/v1/decisions/{each['id']}") for each in self.decisions(**filters)
        ]

    def persons_words(self):
        return [each["text"] for each in self.in_full(kind="prompt") if each["from_user"]]
