"""What one row is, judged on its own."""

from jetbuild.diagnose.rules import Rule, Sign, first_match, rules, signs

# For rows that no sign describes but a rule does.
_ERROR = Sign(role="error", match=())
_HINT = Sign(role="hint", match=())


def sign_of(text: str) -> Sign | None:
    """None for a row that says nothing about failure. `text` is bare."""
    if first_match(signs().noise, text):
        return None
    sign = None
    if not first_match(signs().warnings, text):
        sign = next((sign for sign in signs().sign if first_match(sign.match, text)), None)
        if sign and sign.role != "doubt":
            return sign
        if any(first_match(rule.alone, text) for rule in rules()):
            return _ERROR
    return sign or (_HINT if hinted(text) else None)


def hinted(text: str) -> Rule | None:
    return next((rule for rule in rules() if first_match(rule.hints, text)), None)


def rule_for(text: str, surroundings: str, within: int | None = None) -> Rule | None:
    """The first rule that explains an error's `text`, by a match that starts in its first `within` characters."""
    for rule in rules():
        found = first_match(rule.match, text) or first_match(rule.alone, text)
        found = found or (first_match(rule.near, surroundings) and first_match(rule.match_near, text))
        if found and (within is None or found.start() < within):
            return rule
    return None
