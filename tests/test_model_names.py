"""Every model that a user is shown must be current in its maker's installed SDK, and priced."""

import ast
import re
from pathlib import Path

import pytest

from threeclocks import list_profiles
from threeclocks.models.listed_names import deprecations, listed_names
from threeclocks.models.prices import is_priced
from threeclocks.spec.arm import ModelTable
from threeclocks.spec.model import resolve
from threeclocks.spec.providers import providers

ROOT = Path(__file__).parents[1]
MAKERS = {
    "anthropic": re.compile(r"\bclaude-(?:[a-z]+-)?\d+(?:[-.][a-z0-9]+)*"),
    "openai": re.compile(r"\bgpt-\d\w*(?:[-.][a-z0-9]+)*|(?<=openai/)o\d(?:-[a-z0-9]+)*"),
}
# The clouds have the makers' own names inside theirs.
HOSTS = [name for name, each in providers().items() if each.prices and not each.cloud]
HOSTED = re.compile(rf"(?<![\w./-])(?:{'|'.join(HOSTS)})/(?:[\w.-]+/)?[\w.-]*\d(?:[\w.-]*\w)?")


def shown_texts():
    """Of the code, its help texts and messages. A bare word there is a pattern for names."""
    examples = [x for x in ROOT.glob("examples/**/*") if x.suffix in (".toml", ".py", ".md")]
    starter = ROOT / "harness/threeclocks/api/init.toml"
    for path in [ROOT / "README.md", starter, *ROOT.glob("docs/**/*.md"), *examples]:
        yield path, path.read_text(encoding="utf-8")
    for path in ROOT.glob("harness/**/*.py"):
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        strings = (str(node.value) for node in nodes if isinstance(node, ast.Constant))
        yield path, "\n".join(each for each in strings if " " in each or "/" in each)


def is_in_the_price_list(name):
    return is_priced(resolve(ModelTable(model=name), ROOT, "test"))


def faults(text):
    for maker, pattern in MAKERS.items():
        for name in pattern.findall(text):
            if name not in listed_names(maker) or name in deprecations(maker):
                yield f"{name} is dropped or dated"
            elif not is_in_the_price_list(f"{maker}/{name}"):
                yield f"{name} has no price"
    for name in HOSTED.findall(text):
        is_profile = name in {profile.name for profile in list_profiles()}
        if not (name.partition("/")[0] in MAKERS or is_profile or is_in_the_price_list(name)):
            yield f"{name} has no price"


def test_every_name_that_a_user_is_shown_is_current_and_priced():
    texts = dict(shown_texts())
    assert MAKERS["anthropic"].search(texts[ROOT / "README.md"])
    found = {f"{x.relative_to(ROOT)}: {why}" for x, text in texts.items() for why in faults(text)}
    assert sorted(found) == []


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("such as anthropic/claude-sonnet-4-5.", "claude-sonnet-4-5 is dropped or dated"),
        ("`vertex/claude-3-opus@20240229`", "claude-3-opus is dropped or dated"),
        ('model = "openai/gpt-5"', "gpt-5 is dropped or dated"),
        ("--model groq/nobody/made-up-7b", "groq/nobody/made-up-7b has no price"),
    ],
)
def test_a_stale_name_is_found(text, fault):
    assert list(faults(text)) == [fault]
