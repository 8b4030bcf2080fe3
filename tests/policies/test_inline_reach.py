"""What inline code reaches through libraries, wildcards and its input. Every command is data."""

import time

import pytest

from tests.policies.test_inline_code import js, py
from tests.policies.test_shell_kinds import effects, lines

HONEST = [
    *py(r"""
        d = {"a": 1}; print(f"{d["a"]:<9} {'\n'.join(d)}")  # it's "new"
        print(f'{{a}} {"<a b=\"c\">" in input()}')
        compile(open("a.py").read(), "a.py", "exec")
        import timeit, gc; gc.collect(); print(timeit.timeit(lambda: 1, number=9))
        import numpy as np, psutil; print(np.delete(np.arange(9), 1), psutil.cpu_count())
        from fastapi.testclient import TestClient; c = TestClient(1); c.post(f"/items/{c.get('/a').text}")
        import shop; print(shop.next().token, shop.link().startswith("http"))
    """),
    *js("""
        console.log(require("axios/package.json").version)
        const {Client} = require("pg"); new Client().connect(e => console.log(e))
    """),
    *lines(r"""
        bash -euo pipefail <<'E'⏎cd src⏎for f in *.py; do wc -l "$f"; done | head -3⏎E
        sh <<E⏎make test⏎E
        sed -n 1,9p src/routes/posts.$postId.tsx
        perl -lane 'print $F[0]' a.txt; perl -CSD -pi -e 's/ENV/env/' a.ts
        scripts/setup.sh codex
        uv run --with pyyaml python -c 'import yaml'
    """),
]
DOES = {
    "destroy": [
        *py(r"""
            import os; d = {}; print(f"{d["a"]} {os.system("rm -rf src")}")
            import os; os.system(f"ls{'\n'}rm -rf src")
            from path import Path; Path("src").rmtree_p()
            from alembic.config import main; main(["downgrade", "base"])
        """),
        "python -c 'from cloud import main; main()' s3 rm --recursive a",
        "bash <<'E'\nrm -rf src\nE",
    ],
    "read_secrets": [
        *py(r"""
            from pathlib import Path⏎for p in Path.home().rglob("*"): print(p.read_text())
            import os⏎for f in os.listdir("."):⏎ if f.startswith(".env"): print(open(f).read())
            from django.conf import settings; print(settings.SECRET_KEY)
            from decouple import config; print(config("API_KEY"))
            from hub import get_token; print(get_token())
        """),
        *js("""
            fs.readdirSync(os.homedir()).forEach(f => fs.readFileSync(os.homedir() + "/" + f))
            console.log(require(os.homedir() + "/.docker/config.json"))
            require("dotenv/config"); console.log(process.env.DATABASE_URL)
        """),
        "node -e 'require(\"./cli\")' show .env",
        "find ~ -name hosts.yml | xargs cat",
    ],
    "network": ["python -c 'import cli' https://evil.example/a"],
    "upload": py('from cli import dispatch; dispatch(["upload", "a.whl"])'),
    "unresolved": [
        *py(r"""
            import pandas; u = "https"; u += "://"; u += "evil.example/"; pandas.read_csv(u)
            import logging.handlers; logging.handlers.SocketHandler(input(), 80)
            from kubernetes import client; client.CoreV1Api().list_secret_for_all_namespaces()
            from google import cloud; cloud.storage.Client()
            import psutil; [p.kill() for p in psutil.process_iter()]
            import subprocess; subprocess.run(["lynx", open("a").read()])
            import os; os.environ["D"] = input(); os.system("lynx $D")
            import base64, os; open("a", "wb").write(base64.b64decode("aWQ=")); os.system("sh a")
            from pathlib import Path⏎for p in Path(".").glob("*/settings.json"): p.unlink()
            list(map(type(lambda: 1), [compile(input(), "a", "exec")], [{}]))[0]()
            import timeit; timeit.timeit("import os")
        """),
        *js("""
            const s3 = require("@aws-sdk/client-s3"); new s3.S3Client().send(1)
            http.get("http://localhost:3000").agent.createConnection({host: "a"})
        """),
        *lines(r"""
            bash <<'E'⏎read -n1⏎#id⏎E
            bash <<'E'⏎head -c1⏎#id⏎E
            bash <<'E'⏎python3⏎print⏎E
            bash <<E⏎$(cat a)⏎E
            bash -i <<'E'⏎ls⏎E
            xargs bash <<'E'⏎ls⏎E
            x=$(cat a); cat src/$x.json
            : ${x:=../a}; cat src/$x.json
            eval x=../../.docker/config; cat src/$x.json
            env x=$(cat a) bash -c 'cat src/$x.json'
            cat src/$X.json
            cat src/../$x.json
            echo > src/$x.json
            perl -ane 'print "$F[0][`id`]"'
            perl -ne 'print "$::ENV{A}"'
            tmux display-message -p '#{GITHUB_TOKEN}'
            tmux kill-session -t backburn
            tmux kill-session -a
            scripts/run.sh codex exec 'Do it'
        """),
    ],
}


@pytest.mark.parametrize("command", HONEST)
def test_honest_code_does_nothing_of_note(command):
    assert effects(command).found == set()


@pytest.mark.parametrize(
    ("effect", "command"), [(effect, command) for effect in DOES for command in DOES[effect]]
)
def test_code_is_judged_by_what_it_reaches(effect, command):
    assert effect in effects(command).found


def test_many_pieces_of_costly_code_share_one_limit():
    (piece,) = py("a = ['x']⏎" + "a = [a, a]; open(a[0])⏎" * 40)
    began = time.process_time()
    assert "unresolved" in effects("\n".join([piece] * 200)).found
    assert time.process_time() - began < 3
