"""What kind of work a shell command or a tool is."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

# In order of rank: `pip install . && pytest | tail` is a test run.
TOOL_KINDS = (
    *("test", "install", "build", "lint", "agent", "mcp", "sleep", "network", "vcs", "edit"),
    *("other", "search", "read"),
)
# A program has the first kind whose pattern matches its start.
_PROGRAMS = {
    "test": r"""pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|prove|bats
        | gotestsum | ginkgo | pest | coverage\ run | cypress\ run
        | (go|cargo|mvnw?|gradlew?|dotnet|mix|swift|node|bazel(isk)?|playwright|flutter|dart|zig
           |xcodebuild|sbt|rails|artisan)(\ \S+)*?\ (--)?(nextest|tests?)(:\S+)?
        | (run[-_]?tests?|test_\w+)(\.\w+)? | tests?\.sh | manage\.py\ test""",
    "install": r"""(pip3?|uv\ pip|npm|pnpm|yarn|bun|apt(-get)?|apk|gem|bundle|cargo|poetry|conda|uv
          |brew|mise|composer|rustup|dnf|pipx|playwright)(\ -\S+)*\ (install|i|add|ci|sync|update)
        | go\ (get|install|mod\ (download|tidy|vendor)) | docker\ pull""",
    "lint": r"""ruff|black|isort|flake8|pylint|mypy|pyright|eslint|prettier|biome|oxlint|stylelint
        | golangci-lint|gofmt|gofumpt|goimports|staticcheck|govulncheck|rustfmt|rubocop|shellcheck
        | shfmt|clang-(format|tidy)|swiftlint|ktlint|phpstan|hadolint|actionlint|yamllint
        | markdownlint(-cli2)?|pre-commit|prek|(go|cargo|terraform|dotnet|mix|dart|flutter)
          \ (vet|fmt|format|clippy|analyze)""",
    "build": r"""cmake|ninja|gcc|g\+\+|cc|clang|rustc|javac|tsc|webpack|esbuild|goreleaser
        | compileall | py_compile | xcodebuild | cargo\ check | go\ generate
        | (go|cargo|mvnw?|gradlew?|dotnet|docker|podman|bazel(isk)?|swift|zig|vite|next|uv|mix|nix)
          (\ \S+)*?\ (build|compile|package|assemble\w*)""",
    "agent": r"codex\ (exec|review) | (claude|gemini)\ (\S+\ )*?(-p|--print|--prompt)",
    "sleep": r"sleep | wait | watch | tail\ -[fF] | gh\ run\ watch | (gh|kubectl)\ .*(-watch|wait)",
    "network": r"""curl|wget|gh|glab|ssh|scp|rsync|ping|dig|nc|aws|gcloud|az|kubectl|helm
        | docker\ push | npm\ (view|publish)""",
    "edit": r"""sed\ (\S+\ )*?-i\S* | perl\ -\w*i\S* | patch | apply_patch | git\ apply
        | cat\ (\S+\ )?>\S* | tee | mv | cp | rm | rmdir | touch | mkdir | chmod | ln""",
    "search": r"[ef]?grep | rg | ag | find | fd | git\ grep",
    "read": r"""cat | head | tail | less | ls | tree | wc | nl | sed | stat | file | diff | pwd
        | sort | uniq | cut | tr | awk | jq | yq | which | du | go\ (doc|env|list)
        | git\ (diff|log|show|status|blame)""",
    "vcs": r"git | hg | svn | jj | gt",
}
_PROGRAM = re.compile(
    "|".join(f"(?P<{kind}>({pattern})(\\ |$))" for kind, pattern in _PROGRAMS.items()), re.X
)
# A task runner's work is told by the name of its target, such as `mise run lint:go`.
_RUNNERS = "make|just|task|mise|rake|npm|pnpm|yarn|bun|deno|turbo|nx|poe|hatch|pdm|pixi|composer"
_RUNNER = re.compile(f"({_RUNNERS})( |$)")
_TARGETS = {
    "test": "tests?|e2e|spec|coverage",
    "lint": "lint|fmt|format|typecheck|types|vet|clippy|check",
    "build": "build|compile|package|generate|dist",
    "install": "install|deps|setup",
}
_TARGET = {kind: re.compile(f"[ :_-]({words})([ :_-]|$)") for kind, words in _TARGETS.items()}
_NO_WORK = re.compile(r" (tasks|ls|--list|-l|--help|--version)( |$)")

_SHELL_STRING = re.compile(r"""\b(?:ba|z)?sh -l?c (?:'([^']*)'|"((?:\\.|[^"\\])*)")""")
# A here-document or a quoted string, whose text is no command. One that is not closed takes all.
_QUOTED = re.compile(
    r"""<<-?\s*['"\\]?([A-Za-z_]\w*)['"]?.*?(?:^\s*\1$|\Z)|\\.|(?<!\S)\#[^\n]*"""
    r"""|(?<==)\([^)]*\)|'[^']*'?|"(?:\\.|[^"\\])*"?""",
    re.S | re.M,
)
# What follows a closing bracket is an argument still, as in `cat $(pwd)/notes`.
_SEPARATOR = re.compile(r"&&|\|\||[;|\n(]|\)[^;|&\n()]*|(?<![>&])&(?![>&])")
# What comes before the program itself: variables, `sudo`, `python -m`, a folder and the like.
_WRAPPER = re.compile(
    r"^(\w+=\S*( |$)|(sudo|time|env|exec|nohup|nice|do|then|else|if|while|until|[!{]|(ba|z)?sh) "
    r"|(npx|bunx|uvx|xargs|(uv|poetry|pipenv) run|(bundle|pnpm|npm|yarn) (exec|dlx)) (-\S+ )*"
    r"|g?timeout \S+ |(mise (exec|x)|nix develop) (\S+ )*?(--|-c|--command) "
    r"|docker([ -]compose)? exec (-\S+ )*\S+ "
    r"|(\S*/)?python[\d.]* (-\w+ )*|\S*/(?=[^\s/]+( |$)))*"
)
_GIT_OPTIONS = re.compile(r"^git( -[cC] \S+| --\S+)+")
_PLUMBING = re.compile(
    r"(cd|echo|printf|export|set|source|true|\."
    r"|for|do|done|then|else|fi|\}|\[\[?|exit|break|'')( |$)|#|\d?>|$"
)
_LONGEST = 4000
_WITH_VERBS = re.compile(
    rf"(({_RUNNERS}) run|{_RUNNERS}|git|gh|go|cargo|pip3?|uv|docker|dotnet|codex) [a-z][\w:-]*"
    # These also run tasks that the user has named.
    r"|(mix|mvnw?|gradlew?|bazel(isk)?|swift|zig|flutter|dart|sbt|rails|playwright)"
    r" (test|build|compile|package|format|analyze)\b"
)
_NAME_CHARS = 40
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9+-]*|apply_patch|py_compile|pg_[a-z]+")

_MCP_TOOL = re.compile(r"mcp__(.+?)__(.+)")
_BY_NAME = {
    "agent": re.compile(r"^(agent|task|task_?output|workflow|send_input)$|_agent$", re.I),
    "network": re.compile(r"web_?(fetch|search)", re.I),
    "sleep": re.compile(r"^(write_stdin|wait|sleep|bash_?output|monitor)$", re.I),
    "other": re.compile(r"todo|plan|tool_?search|task|agent|cron", re.I),  # not about files
    "edit": re.compile(r"edit|write|patch|replace|create_?file", re.I),
    "search": re.compile(r"grep|glob|search|find", re.I),
    "read": re.compile(r"read|view|list|^ls$|^cat$", re.I),
}


def classify(command: str, own: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """The kind of a shell command's main work, and the name of its program.

    `own` is the user's table from a kind to the starts of commands, and it decides first.
    """
    if "sh -" in command:
        command = _SHELL_STRING.sub(lambda match: f"({match[1] or match[2] or ''})", command)
    parts = _SEPARATOR.split(_QUOTED.sub(_without_text, command)[:_LONGEST])
    programs = [_program(part) for part in parts]
    for kind, starts in own.items():
        for typed_start in starts:
            start = " ".join(typed_start.split())
            bare_start = _WRAPPER.sub("", start)
            if any(f"{program} ".startswith(f"{bare_start} ") for program, _ in programs):
                return kind, start
    first_of_kind = {kind: program for program, kind in reversed(programs)}
    if "vcs" in first_of_kind:  # in `git add && git commit` the last takes the time
        first_of_kind["vcs"] = next(program for program, kind in programs[::-1] if kind == "vcs")
    for kind in TOOL_KINDS:
        if kind in first_of_kind:
            return kind, _name(first_of_kind[kind])
    return "other", _name(next((program for program, _ in programs if program), "bash"))


def of_tool(
    name: str, arguments: Mapping[str, object], own: Mapping[str, Sequence[str]]
) -> tuple[str, str | None]:
    """The kind of an external agent's tool call, and the program or MCP server that it runs."""
    if mcp := _MCP_TOOL.fullmatch(name):
        return "mcp", mcp[1]
    if (kind := _kind_by_name(name)) != "other":
        return kind, None
    command = arguments.get("command") or arguments.get("cmd") or arguments.get("commands")
    if isinstance(command, list):  # such as ["bash", "-lc", "pytest"]
        words = [str(word) for word in command]
        command = words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)
    return classify(command, own) if isinstance(command, str) else ("other", None)


def tool_name(name: str) -> str:
    """A tool's name as it is stored. An MCP server's tool is SERVER.TOOL."""
    mcp = _MCP_TOOL.fullmatch(name)
    return f"{mcp[1]}.{mcp[2]}" if mcp else name


@lru_cache(maxsize=4096)
def without_own_words(name: str) -> str:
    """A program's name from `classify`, without a script's or a target's name of the user's."""
    program, _, target = name.partition(" ")
    if _RUNNER.match(name):
        runner = f"{program} run" if target.startswith("run ") else program
        words = (match[1] for pattern in _TARGET.values() if (match := pattern.search(name)))
        return f"{runner} {next(words, '')}".strip()
    return name if _PLAIN_NAME.fullmatch(program) else "script"


def _without_text(quoted: re.Match[str]) -> str:
    return " " if quoted[0] == "\\\n" or quoted[0].startswith("#") else "''"


@lru_cache(maxsize=4096)
def _program(part: str) -> tuple[str, str | None]:
    """One command of a script from its program on, and its kind. Plumbing has none."""
    program = _GIT_OPTIONS.sub("git", _WRAPPER.sub("", " ".join(part.split()[:12])))
    if _PLUMBING.match(program):
        return program, None
    if match := _PROGRAM.match(program):
        return program, match.lastgroup
    if _RUNNER.match(program) and not _NO_WORK.search(program):
        for kind, pattern in _TARGET.items():
            if pattern.search(program):
                return program, kind
        if program.partition(" ")[0] == "make":
            return program, "build"
    return program, "other"


@lru_cache(maxsize=1024)
def _kind_by_name(name: str) -> str:
    return next((kind for kind, pattern in _BY_NAME.items() if pattern.search(name)), "other")


def _name(program: str) -> str:
    verb = _WITH_VERBS.match(program)
    name = verb[0] if verb else program.partition(" ")[0]
    return name[:_NAME_CHARS] if name[0].isalnum() else "inline script"
