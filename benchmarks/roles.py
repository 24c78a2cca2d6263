"""Each way of using a model, alone and with an empty cache: 10 seeds of `shortcut` on the default model.

python benchmarks/roles.py
"""

from itertools import product

from tables import command, header, row

from dynallm.api.designs import METHODS

if __name__ == "__main__":
    command("run", "--world=shortcut", "--agent=saycan", "--set=control=true", "--seeds=1")  # It compiles.
    header("Method", "Seconds, start-up and report included")
    for agent, forms in METHODS.items():
        for values in product(*forms.values()) if "+" not in agent else ():
            flags = [f"--set={key}={value}" for key, value in zip(forms, values, strict=True)]
            seconds = command("run", "--world=shortcut", f"--agent={agent}", "--seeds=10", "--no-cache", *flags)
            row(" ".join([f"`{agent}`", *values]), f"{seconds:.0f}")
