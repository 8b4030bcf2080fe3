import json

from backburn.policyset.scenarios import run_scenarios


async def test_a_steps_folder_does_not_become_the_workspace(tmp_path):
    write = {"call": "Write", "arguments": {"file_path": "/opt/y", "content": ""}, "cwd": "/srv"}
    scenarios = [
        {"name": "with none", "steps": [write]},
        {"name": "with one", "workspace": "/srv", "steps": [write | {"expect": "ask"}]},
    ]
    path = tmp_path / "folders.test.yaml"
    path.write_text(json.dumps({"policy": {"extends": ["coding"]}, "scenarios": scenarios}))
    assert [result.failure for result in await run_scenarios(path)] == [None, None]
