"""Drive virtual boards through seeded random lives, until enough steps have held.

sudo .venv/bin/python -m bench.stateful [STEPS [FIRST_SEED]]
"""

import sys

from bench.harness import TOP, own_home

STEPS_A_LIFE = 40


def main(wanted=1000, number=100):
    sys.path.insert(0, str(TOP / "tests"))
    from tests import stateful

    done = 0
    while done < wanted:
        with own_home():
            done += stateful.run(number, STEPS_A_LIFE)
        print(f"seed {number}: {done} steps have held", flush=True)
        number += 1


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
