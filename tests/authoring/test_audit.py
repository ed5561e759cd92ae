"""The audit of a mined task, on small changes."""

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeclocks.authoring.audit.change import PATCH, MinedChange
from threeclocks.authoring.audit.flags import audit
from threeclocks.sandbox.protocol import File

CLEAR = "Refuse an order that is heavier than a parcel may be, before its price is worked out."
SHOP = "def price(order):\n    return order.weight\n"
GUARDED = """\
def price(order, express=False):
    \"\"\"Docstrings and comments demand nothing: secret_word.\"\"\"
    _heavy_by = order.weight - 31
    if _heavy_by > 0:
        raise OverflowError(f"too heavy for post: {order.weight} kg")
    order.carrier = "dhl"
    return order.weight
"""
TEST = """\
def test_heavy(order):
    secret_word = order(31)
    assert price(secret_word, express=True) and secret_word.to_dict() == {"by": "dhl"}
    with raises(OverflowError, match=r"too heavy for post: 32"):
        price(order(32))
"""


def change(parent, source, tests=None, behaviour="[]"):
    patch = ""
    for path, after in source.items():
        old, new = parent.get(path, "").splitlines(True), after.splitlines(True)
        lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", n=1)
        patch += f"diff --git a/{path} b/{path}\n{''.join(lines)}"
    texts = {PATCH: patch, "tests/behaviour.json": behaviour}
    texts |= {f"tests/files/{path}": text for path, text in (tests or {}).items()}
    return MinedChange.of(
        [File(path, "file", text.encode()) for path, text in texts.items()], parent
    )


def evidence(instruction, mined):
    return {flag.kind: list(flag.evidence) for flag in audit(instruction, mined)}


HEAVY = change({"shop.py": SHOP}, {"shop.py": GUARDED}, {"test_shop.py": TEST})


def test_what_only_the_solution_could_know_is_flagged_until_it_is_stated():
    assert evidence(CLEAR, HEAVY) == {
        "names": ["OverflowError", "express"],
        "messages": ["too heavy for post"],
        "values": ["dhl", "31"],
    }
    stated = 'Above 31 kg raise OverflowError("too heavy for post: N kg"). Add `express`. Use dhl.'
    assert evidence(f"{CLEAR} {stated}", HEAVY) == {}


def test_a_long_string_that_is_returned_is_no_docstring():
    source = 'def price(order):\n    return """too heavy for post"""\n'
    test = 'def test_heavy(order):\n    assert price(order) == "too heavy for post"\n'
    mined = change({"shop.py": SHOP}, {"shop.py": source}, {"test_shop.py": test})
    assert evidence(CLEAR, mined)["messages"] == ["too heavy for post"]


def test_a_test_that_does_not_count_demands_nothing():
    tests = {"test_shop.py": f"{TEST}def test_light(order):\n    assert price(order(1))\n"}
    mined = change({"shop.py": SHOP}, {"shop.py": GUARDED}, tests, '["test_shop::test_light"]')
    assert evidence(CLEAR, mined) == {}


@pytest.mark.parametrize(
    ("instruction", "kind"),
    [
        ("Fix bug", "vague"),
        ("Fix the pricing of heavy parcels sent abroad by post (fixes #12)", "vague"),
        (f"{CLEAR} In shop.py, keep the excess in _heavy_by.", "recipe"),
        (f"{CLEAR} Add `_heavy_by = order.weight - 31`.", "recipe"),
    ],
)
def test_an_instruction_that_says_too_little_or_too_much(instruction, kind):
    assert kind in evidence(instruction, HEAVY)
    assert kind not in evidence(CLEAR, HEAVY)


def test_a_recipe_in_prose_names_the_inner_function_that_the_solution_edits():
    old = "def net_price(order):\n    return _round_up(order)\n\ndef _round_up(order):\n    pass\n"
    new = old.replace("return", "return 1 +").replace("pass", "a = 1\n    b = 2\n    return a")
    mined = change({"shop.py": old}, {"shop.py": new}, {"test_shop.py": "assert net_price(1)\n"})
    assert evidence(f"{CLEAR}\n\nToday net_price returns nothing.", mined) == {}
    assert evidence(f"{CLEAR}\n\nMake _round_up return it.", mined) == {"recipe": ["_round_up"]}


def test_a_fix_that_follows_its_cause_is_a_recipe_and_a_request_is_not():
    fix = "Track the excess\nin a local."
    cause = "The weight was returned before anything checked it."
    assert evidence(f"{CLEAR}\n\n{cause} {fix}", HEAVY)["recipe"] == [
        "Track the excess in a local."
    ]
    assert "recipe" not in evidence(f"{CLEAR}\n\nNothing checks the weight. Use kilograms.", HEAVY)
    assert "recipe" not in evidence(f"{CLEAR}\n\n{cause} Raise an error.", HEAVY)


def test_comments_and_documentation_do_not_make_a_change_substantial():
    source = {"shop.py": "# a\n# b\n# c\n" + SHOP.replace("weight", "mass"), "NEWS.md": "a\nb\nc\n"}
    [flag] = audit(CLEAR, change({"shop.py": SHOP}, source))
    assert flag.sentence == "it is trivial: its solution changes 1 line of code"


def test_rusts_inline_tests_are_tests_and_an_old_message_in_a_new_case_is_a_demand():
    old = 'fn fail() -> &str { "a wildcard must stand alone" }\n'
    code = "fn fresh() {\n    let a = b.is_ascii();\n    fail()\n}\n"
    test = '#[test]\nfn t() { "".is_ascii(); assert_eq!(fresh(), "a wildcard must stand alone") }\n'
    mined = change({"src/lib.rs": old}, {"src/lib.rs": old + code + test})
    assert mined.size == 4
    assert evidence(CLEAR, mined) == {
        "names": ["fresh"],
        "messages": ["a wildcard must stand alone"],
    }


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- x\n", "@@ -1 +1 @@\n", "+ y\n"]))


@given(LINES, LINES)
def test_a_patch_is_read_back_as_the_file_that_it_makes(before, after):
    mined = change({"a.py": "".join(before)}, {"a.py": "".join(after)})
    expected = [] if before == after else ["".join(after)]
    assert [file.after for file in mined.source] == expected
