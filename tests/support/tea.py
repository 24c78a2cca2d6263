"""A small common-sense world, and stand-ins for a model that knows how to make tea."""

import re

from support.scripted import Scripted

WORLD = """
description = "Make tea and drink it."
max_steps = 20
actions = ["add_teabag", "boil_kettle", "drink", "empty_kettle", "fetch_cup", "fill_kettle", "pour", "switch_lamp"]
start = { kettle = "empty", cup = "in_cupboard", lamp = 0 }
simulator = '''
def step(kettle, cup, lamp, action):
    reward = 0
    reward += -1
    done = False
    if action == "fill_kettle":
        kettle = "full"
    elif action == "empty_kettle":
        kettle = "empty"
    elif action == "boil_kettle" and kettle == "full" and chance(1.0):
        kettle = "boiled"
    elif action == "fetch_cup" and cup == "in_cupboard":
        cup = "out"
    elif action == "add_teabag" and cup == "out":
        cup = "ready"
    elif action == "pour" and cup == "ready" and kettle == "boiled":
        cup = "brewed"
    elif action == "switch_lamp":
        lamp = 1 - lamp
    elif action == "drink" and cup == "brewed":
        reward += 20
        done = True
    return kettle, cup, lamp, reward, done
'''
[variables]
kettle = ["boiled", "empty", "full"]
cup = ["brewed", "in_cupboard", "out", "ready"]
lamp = { min = 0, max = 1 }
"""
PROGRAM = WORLD.split("'''")[1].lstrip()
RECIPE = {
    "fill kettle": "kettle: full",
    "boil kettle": "kettle: boiled",
    "fetch cup": "cup: out",
    "add teabag": "cup: ready",
    "pour": "cup: brewed",
    "drink": "lamp: 1",
}
REWARD = """```python
def reward(kettle, cup, lamp):
    cups = ["in_cupboard", "out", "ready", "brewed"]
    return {"kettle": ["empty", "full", "boiled"].index(kettle), "cup": cups.index(cup)}
```"""
ADVICE = """if kettle = empty: do fill kettle
if kettle = full: do boil kettle
if kettle = boiled and cup = in cupboard: do fetch cup
if cup = out: do add teabag
if cup = ready: do pour
if cup = brewed: do drink
never empty kettle
END"""


def still_to_do(prompt, recipe=RECIPE):
    told = prompt.rsplit("Human: Make tea", 1)[-1]
    kettle = ["empty", *re.findall(r"\(kettle: (\w+)", told)][-1]
    done = {
        *re.findall(r"\d+\. ([a-z ]+) \((?:cup|lamp)", told),
        *[*RECIPE][: ["empty", "full", "boiled"].index(kettle)],
    }
    return [action for action in recipe if action not in done]


def right_answer(prompt, recipe=RECIPE):
    """Returns what should follow a closed question."""
    line = prompt.rsplit("\n", 1)[-1]
    if line.startswith("Stages:"):
        stages = ["empty", "full", "boiled", "done", "in cupboard", "out", "ready", "brewed", "done"]
        return stages[stages.index(line.removeprefix("Stages: ").split(", ")[-1].rstrip(",")) + 1]
    if prompt.startswith("For each action"):
        return "needed" if line[:-1] in recipe else "forbidden" if line == "empty kettle:" else "useless"
    if line.startswith("Human:"):
        return {"kettle:": "empty", "cup:": "in cupboard", "lamp:": "0"}[line.split()[-1]]
    if line.startswith("Robot:") and not line.endswith("."):
        return f"({recipe.get(line.rsplit('. ', 1)[-1], '')})"
    return [*still_to_do(prompt, recipe), "done."][0] if line.startswith("Robot:") else "yes"


def expert(recipe=RECIPE, name="expert"):
    def scorer(prompt, option):
        return 9.0 * right_answer(prompt, recipe).startswith(option.strip())

    def writer(completion):
        if completion.turns is None:
            return f" {recipe.get(completion.prompt.split('Action: ')[-1].split(chr(10))[0], 'nothing')}\n"
        opening = completion.opening or ""
        return REWARD if "def reward" in opening else f"```python\n{PROGRAM}```" if "def step" in opening else ADVICE

    return Scripted(scorer, writer, name)


def notes(results, seed=0):
    return results.run(next(results.series()).condition, seed).notes
