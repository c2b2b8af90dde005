"""Decide which of a package's optional parts are built."""

from collections.abc import Iterable, Sequence

from jetbuild.config.catalog import Lineage
from jetbuild.config.options import Options
from jetbuild.config.profile import Feature, Layer
from jetbuild.errors import BadInput

_FALSE_TO_CMAKE = ("0", "OFF", "NO", "N", "FALSE")


def asked_by(layers: Iterable[Layer], features: dict[str, Feature]) -> dict[str, bool]:
    """What a profile wants on or off. Setting a feature's switch counts as naming the feature."""
    asked = {}
    for layer in layers:
        for name, feature in features.items():
            if feature.switch in layer.env:
                asked[name] = layer.env[feature.switch].upper() not in _FALSE_TO_CMAKE
        asked |= dict.fromkeys(layer.enable, True) | dict.fromkeys(layer.disable, False)
    return asked


def check_names(options: Options, lineages: Sequence[Lineage]) -> None:
    known = sorted({name for lineage in lineages for name in lineage.features})
    for name in sorted(options.features.keys() - known):
        raise BadInput(
            f"{' with '.join(lineage.name for lineage in lineages)} has no feature called {name!r}.",
            f"Choose from: {', '.join(known)}." if known else "It has none to enable or disable.",
        )
