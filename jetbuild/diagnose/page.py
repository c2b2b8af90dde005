"""docs/troubleshooting.md, written from the rules."""

from jetbuild.diagnose.rules import Rule, rules

_TOPICS = (
    "The board",
    "Packages and downloads",
    "Source",
    "Python",
    "CMake",
    "CUDA",
    "Compiling",
    "Companions",
    "Importing and running",
    "Windows",
)

_INTRODUCTION = """\
# Troubleshooting

<!-- Generated: python -m jetbuild.diagnose.page > docs/troubleshooting.md -->

    jetbuild diagnose build.log
    python3 setup.py bdist_wheel 2>&1 | jetbuild diagnose - --json

`diagnose` reads any build or import log and shows the first real error, its cause and its cure.
Every failed job ends with the same display. The exit code is 0 whenever the log could be read.

| JSON key | Value |
|---|---|
| `kind` | a kind below; `unknown` for a failure with no rule; null when nothing failed |
| `line`, `text` | the line's number, from 1 as `grep -n` counts, and its text without colour |
| `cause`, `fix` | the explanation and the cure |
| `neighbours` | pairs of number and text, up to three lines on each side |

## How a log is read

- Warnings, failed configure probes and quoted source are not errors.
- An error is withdrawn when the log shows a recovery: a retry that worked, pip falling back to
  another way, or a finished wheel.
- A line that only passes a failure on, such as `make: *** Error 2`, is the answer only when the log
  has nothing better.
- Colour, progress bars, timestamps and the prefixes of Docker and pip change nothing. Logs may be in
  UTF-8 or UTF-16. Translated `make` is understood; for other tools, build with `LC_ALL=C`.
- A log may be of any size. Of a line over 4 KiB, only the first and last 2 KiB are read.
  `./run bench --name diagnose` measures time and memory.

A new kind is one entry in `jetbuild/diagnose/rules.toml`.
"""


def troubleshooting() -> str:
    parts = [_INTRODUCTION]
    for topic in _TOPICS:
        parts.append(f"## {topic}\n")
        parts += [_entry(rule) for rule in sorted(rules(), key=lambda rule: rule.kind) if rule.topic == topic]
    return "\n".join(parts)


def _entry(rule: Rule) -> str:
    example = "\n".join(f"    {row}" for row in rule.examples[0].splitlines())
    return f"### {rule.kind}\n\n{example}\n\n{rule.cause}\n\n**Fix:** {rule.fix}\n"


if __name__ == "__main__":
    print(troubleshooting(), end="")
