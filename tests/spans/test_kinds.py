import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeclocks.spans.kinds import TOOL_KINDS, classify, of_tool, tool_name, without_own_words

COMMANDS = {
    "test": [
        "python3 -m pytest -q tests",
        "cd src && PYTHONPATH=. timeout 60 .venv/bin/pytest -x 2>&1 | tail -5",
        "pip install -e . && python -m unittest",
        "npm run test:unit",
        "node --test",
        "make -j2 test",
        "./gradlew test",
        "cargo test --release",
        "bash ./run_tests.sh",
        "python tests/test_io.py",
        "mise run test:ci",
        "mise exec go@1.24 -- go test ./...",
        "pnpm --filter web test",
        "bundle exec rspec",
        "docker compose exec -T app pytest",
        "bash -c 'cd a && go test ./...'",
        "for n in 1 2; do go test \\\n ./...; done",
        "# it's slow\npytest",
    ],
    "install": ["python -m pip install pytest", "sudo apt-get -y install jq", "npm ci"],
    "build": ["make", "cargo build", "gcc -o a a.c && ./a", "python3 -m compileall ."],
    "search": ["grep -rn pytest .", "find . -name '*.py' | xargs wc -l", "rg 'a|make test' | head"],
    "read": ["cat tests/test_io.py", "ls -la; git diff", "sed -n 1,20p Makefile"],
    "edit": ["sed -i s/a/b/ x.py", "cat > a.sh <<'EOF'\npytest\nEOF", "mkdir -p a && mv b a"],
    "other": ["python3 script.py | head", 'python3 -c "import pytest; print(1)"', "", "mise tasks"],
    "lint": ["make lint", "ruff check .", "gofmt -l . && git add -A", "just fmt", "go vet ./..."],
    "vcs": ["git add -A && git commit -m 'make test'", "git -C a push", "git checkout -b test"],
    "network": ["curl -s localhost | jq .", "gh pr view 3"],
    "sleep": ["sleep 30 && gh run list", "gh pr checks --watch", "until ls a; do sleep 1; done"],
    "agent": ["git add -A && codex exec 'Review it'"],
}


@pytest.mark.parametrize(
    ("kind", "command"),
    [(kind, command) for kind, commands in COMMANDS.items() for command in commands],
)
def test_a_command_has_the_kind_of_its_main_work(kind, command):
    assert classify(command, {})[0] == kind


@given(st.text("ab -/=;&|'\"\n<()\\"))
def test_any_text_has_a_kind(command):
    assert classify(command, {})[0] in TOOL_KINDS


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd a && make  check -j2 | tail", ("test", "make check")),
        ("CI=1 bash ./scripts/ci.sh", ("test", "./scripts/ci.sh")),
        ("make checkout", ("build", "make checkout")),
        ("ls; python3 -m pytest -q x", ("test", "pytest")),
        ("git diff HEAD", ("read", "git diff")),
        ("python3 -c 'print(1)'", ("other", "inline script")),
    ],
)
def test_a_users_own_commands_decide_first_and_each_is_named_by_its_program(command, expected):
    assert classify(command, {"test": ["make check", "./scripts/ci.sh"]}) == expected


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("mcp__linear__search_issues", ("linear.search_issues", "mcp", "linear")),
        ("WebFetch", ("WebFetch", "network", None)),
        ("wait_agent", ("wait_agent", "agent", None)),
        ("write_stdin", ("write_stdin", "sleep", None)),
        ("TodoWrite", ("TodoWrite", "other", None)),
    ],
)
def test_a_tool_is_known_by_its_name_and_an_mcp_tool_by_its_server(tool, expected):
    assert (tool_name(tool), *of_tool(tool, {}, {})) == expected


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("TOKEN=acme python3 acme.py", "script"),
        ("make deploy-acme", "make"),
        ("npm run test:acme", "npm run test"),
        ("cat > a <<EOF\nacme is not closed", "cat"),
        ("echo 'a\nacme", "echo"),
        ("cat $(pwd)/acme", "cat"),
        ("names=(acme other); ls", "ls"),
        ("git add -A && git commit -m acme", "git commit"),
        ("git push acme", "git push"),
    ],
)
def test_a_name_can_be_had_without_any_word_of_the_users(command, name):
    assert without_own_words(classify(command, {})[1]) == name
