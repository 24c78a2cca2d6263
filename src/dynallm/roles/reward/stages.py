"""The order in which a variable's labels come on the way to the goal.

A small model that writes code keeps labels in the order in which it was given them. Asked which comes next, it knows.
"""

from dynallm.lm import Choice
from dynallm.roles.asking import Asking
from dynallm.roles.transcript import DONE
from dynallm.roles.wording import openings, spoken, text_of, values_in_words
from dynallm.worlds import Briefing, Variable

# More labels are hardly stages. The list ends once the model is this sure that it does.
MAX_STAGES, SURE = 12, 0.7


def in_order(briefing: Briefing, variable: Variable, first: int) -> Asking[Variable]:
    """Returns a variable with its labels in order: those that are off the way, the `first`, and then each next one."""
    if variable.is_range or len(variable.values) > MAX_STAGES:
        return variable
    left = list(map(str, variable.values))
    stages, told = [left.pop(first)], {"thing": spoken(variable.name), "values": values_in_words(variable)}
    while left:
        text = text_of(__file__, "stages.txt", briefing, stages=", ".join(map(spoken, stages)), **told)
        (answer,) = yield [Choice(text, openings((*left, DONE), ","))]
        if answer.probabilities[-1] > SURE:
            break
        stages.append(left.pop(int(answer.probabilities[:-1].argmax())))
    return Variable(variable.name, (*left, *stages))
