"""The real Claude Code, Codex and Gemini CLI, each with a scratch home and a mock model."""

import json
import shutil
import subprocess

from tests.install_node import PATH


class RealClient:
    name: str
    program: str

    def __init__(self, folder, model):
        self.model, self.home, self.project = model, folder / "home", folder / "shop"
        self.home.mkdir()
        self.project.mkdir()
        self.scratch = folder / "tmp"
        self.scratch.mkdir(0o700)
        # Nothing is inherited: these tests may themselves be run by a coding client.
        self.env = {"PATH": PATH, "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.env |= dict.fromkeys(["TMPDIR", "XDG_RUNTIME_DIR"], str(self.scratch))
        self.configure()

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def command(self, *arguments):
        return [shutil.which(self.program, path=PATH), *self.options, *arguments]

    def run(self, *arguments, script, piped=None):
        self.model.script = script
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.project,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=200,
            **({"stdin": subprocess.DEVNULL} if piped is None else {"input": piped}),
        )
        assert not any(script.values()), f"Turns are left over.\n{done.stdout}\n{done.stderr}"
        return done


class ClaudeCode(RealClient):
    name, program = "claude-code", "claude"
    options = ["--allowedTools=Bash,Read,Write,Edit,NotebookEdit,Agent", "-p"]

    def configure(self):
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "unused",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": str(self.scratch),
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }


class Codex(RealClient):
    name, program = "codex", "codex"
    # Codex's own sandbox needs user namespaces, which not every machine allows.
    options = [
        "exec",
        "--skip-git-repo-check",
        "--dangerously-bypass-hook-trust",
        "--sandbox=danger-full-access",
    ]

    def configure(self):
        settings = f"""
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{plugins = false, apps = false, daemon_auto_start = false}}
            [model_providers.mock]
            name = "mock"
            base_url = "{self.model.url}/v1"
        """
        self.write(self.home / ".codex/config.toml", settings)


class Gemini(RealClient):
    name, program = "gemini", "gemini"
    options = ["--yolo", "-m", "gemini-2.5-flash"]

    def configure(self):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"useRipgrep": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        self.write(self.home / ".gemini/settings.json", json.dumps(settings))
        self.env |= {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "unused",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
