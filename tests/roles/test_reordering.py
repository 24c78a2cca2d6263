"""Rules that a model wrote where they could not take effect."""

import pytest
from support.briefings import KITE, program

from dynallm.roles.simulators import simulator_of
from dynallm.roles.simulators.guessing import with_guesses

OPENING, RESULT = ("reward = 0", "done = False"), "return height, air, reward, done"
RISE = 'if action == "reel_2":', "    height += 1"
TOP = "if height == 5:", "    reward = 9", "    done = True"


def paths(*lines, guess=False):
    code = program(*OPENING, *lines, RESULT)
    found = simulator_of(with_guesses(code, KITE) if guess else code, KITE).paths
    return found.codes.tolist(), found.terms.sum(axis=1).tolist(), found.terminated.tolist()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ((*TOP, *RISE), (*RISE, *TOP)),
        (
            (*RISE, 'elif action == "reel_2" and height == 2:', '    air = "gusty"', "else:", "    height -= 1"),
            ('if action == "reel_2" and height == 2:', '    air = "gusty"', *RISE, "else:", "    height -= 1"),
        ),
        (
            ('if action in ["reel_0", "reel_2"]:', "    height += 1", 'elif air == "gusty":', "    reward = -1"),
            ("height += 1", 'if air == "gusty":', "    reward = -1"),
        ),
    ],
)
def test_a_rule_is_moved_to_where_it_counts(written, meant):
    assert paths(*written) != paths(*meant)
    assert paths(*written, guess=True) == paths(*meant)


@pytest.mark.parametrize(
    "lines",
    [
        (*RISE, *TOP),
        (*TOP, "if not done:", "    height += 1"),
        ('if action == "reel_2" and height == 5:', "    done = True", *RISE),
        ('if action == "reel_2" and air == "still":', "    height += 1", 'elif action == "reel_2":', "    height -= 1"),
    ],
)
def test_rules_that_can_take_effect_stay_as_written(lines):
    assert with_guesses(code := program(*OPENING, *lines, RESULT), KITE) == code


def test_math_needs_no_import():
    assert paths("height = math.floor(2.5)") == paths("height = 2")
