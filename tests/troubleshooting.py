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

<!-- Generated: python -m tests.reference -->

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
  another way, a build that went on after a minor error, or a finished wheel.
- A line that only passes a failure on, such as `make: *** Error 2`, is the answer only when the log
  has nothing better.
- Colour, progress bars, timestamps and the prefixes of Docker and pip change nothing. Logs may be in
  UTF-8 or UTF-16.
- Translated `make` is understood, and so are the system's usual errors in Chinese, French, German,
  Italian, Japanese, Korean, Portuguese, Russian and Spanish. For the rest, build with `LC_ALL=C`.

## Limits

- A log may be of any size. Of a line over 4 KiB, only the first and last 2 KiB are read.
- An error line is examined the first 10 times that it appears, whatever its numbers.
- Lines that sound like failures, are none, and all differ in their words are read at about 20,000 a
  second. A log of 200 MB made only of those would take four minutes.

## Accuracy and speed

| Measure | Result |
|---|---|
| Unseen failures, right in kind and line | 84 of 102 (82%) |
| Unseen healthy output, no alarm | 11 of 13 |
| 200 MB of ordinary build output | 4.1 CPU seconds |
| 200 MB in the slowest of nine shapes, one dense with failed probes | 7.5 CPU seconds |
| Peak memory in any shape | 35 MB |
| A short log, with Python's start-up | 0.2 CPU seconds |

The accuracy is of short, trimmed excerpts from public GitHub issues, not of whole logs. From each of
43 searches by symptom came the first three new excerpts, at most, that showed an error. They were
model-labelled before `diagnose` saw them, and scored once. 73 span 31 kinds and 29 are `unknown`.
The searches gave no new case of `cmake-too-new`, `msvc-32bit-toolchain`, `msvc-not-found`,
`nvcc-template-parse`, `python-too-old`, `unsupported-gpu-arch` or `x86-flags-on-arm`. The healthy
excerpts are stretches of logs in which no failure stands; both alarms were on failed probes, cut off
from what came before. The rules have learned from these logs since, so they cannot be scored on them again.

On 132 whole logs, model-written without sight of the rules and model-labelled, it was right on 102 of
117 failures (87%) and 14 of 15 healthy builds.

The 200 MB figures are from `./run bench --name diagnose`, on one core of a busy AMD EPYC.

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
