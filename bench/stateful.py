"""Drive virtual boards through seeded random lives, until enough steps have held.

sudo .venv/bin/python -m bench.stateful [STEPS [FIRST_SEED]]
"""

import sys
from collections import Counter

from bench.harness import TOP, own_home

STEPS_A_LIFE = 40


def main(wanted=1000, number=100):
    sys.path.insert(0, str(TOP / "tests"))
    from tests import stateful

    done, counts = 0, Counter()
    while done < wanted:
        with own_home():
            counts += stateful.run(stateful.life(number, STEPS_A_LIFE))
        done += STEPS_A_LIFE
        print(f"seed {number}: {done} steps have held: {dict(counts)}", flush=True)
        number += 1


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
