import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.fuzz

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
# Made-up ids alone would hardly get past a 404.
KNOWN_IDS = """
[dictionaries]
users.values = {users}
items.values = {items}

[parameters]
"query.user" = {{ dictionary = "users", probability = 0.7 }}
"query.item" = {{ dictionary = "items", probability = 0.7 }}
"body.user" = {{ dictionary = "users", probability = 0.7 }}
"body.item" = {{ dictionary = "items", probability = 0.7 }}
"""


@pytest.mark.parametrize("name", ["large_id_model", "titled_model"])
def test_generated_requests_get_only_documented_answers(start_command, key, request, tmp_path, name):
    model = request.getfixturevalue(name)
    command = start_command(model, key=key)
    command.wait_for(lambda: command.workers)
    ids = KNOWN_IDS.format(users=[*map(str, model.user_ids)], items=[*map(str, model.item_ids)])
    (tmp_path / "schemathesis.toml").write_text(ids)
    program = [Path(sys.executable).with_name("schemathesis"), "run", f"http://127.0.0.1:{command.port}/openapi.json"]
    options = ["--checks", CHECKS, "--max-examples", "30", "--seed", "0", "--header", f"Authorization: Bearer {key}"]
    ending = subprocess.run([*program, *options], cwd=tmp_path, capture_output=True, text=True)
    print(ending.stdout, ending.stderr)
    assert ending.returncode == 0
    assert "Traceback" not in command.log
