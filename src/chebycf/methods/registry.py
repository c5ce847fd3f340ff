"""Methods by name, and the published settings."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from chebycf.errors import SettingError
from chebycf.methods.base import Method
from chebycf.methods.bspm import BSPM
from chebycf.methods.chebycf import ChebyCF, ChebyshevFilter
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.methods.gfcf import GFCF
from chebycf.methods.gte import GTE
from chebycf.methods.learned import LearnedFilter
from chebycf.methods.linear import LinearFilter
from chebycf.methods.linkprop import LinkProp
from chebycf.methods.pgsp import PGSP
from chebycf.methods.popular import Popular, Trending
from chebycf.methods.ranker import Ranker
from chebycf.methods.sgfcf import SGFCF

_OWN = Ranker, ChebyCF, ChebyshevFilter, ExtendedChebyCF, LearnedFilter
_RIVALS = BSPM, GFCF, GTE, LinearFilter, LinkProp, PGSP, SGFCF
METHODS: dict[str, type[Method]] = {method.name: method for method in (*_OWN, *_RIVALS, Popular, Trending)}

_BSPM_GOWALLA = BSPM(merge="early", solver="rk4", steps=1, time=2.5, beta=0.2, eta=448)
_BSPM_YELP = BSPM(merge="early", solver="euler", steps=1, time=1.2, beta=0.3, eta=384, average=True)
_SGFCF_GOWALLA = SGFCF(eta=650, epsilon=0.34, alpha=0, gamma=1.6, beta_low=0.3, beta_high=2.5)

PUBLISHED_PRESETS: dict[str, Method] = {
    "bspm-amazon-book": BSPM(merge="late", solver="rk4", steps=2, time=2.2, beta=0),
    "bspm-gowalla": _BSPM_GOWALLA,
    "bspm-late-gowalla": replace(_BSPM_GOWALLA, merge="late"),
    "bspm-late-yelp2018": replace(_BSPM_YELP, merge="late"),
    "bspm-yelp2018": _BSPM_YELP,
    "chebycf-amazon-book": ChebyCF(phi=10, eta=512, alpha=0.2, beta=0),
    "chebycf-gowalla": ChebyCF(phi=1.5, eta=512, alpha=0.2, beta=0.4),
    "chebycf-last-fm": ChebyCF(phi=15, eta=256, alpha=0.1, beta=0.2),
    **{f"gfcf-{data}": GFCF(eta=256, alpha=0) for data in ("amazon-book", "last-fm")},
    **{f"gfcf-{data}": GFCF(eta=256, alpha=0.3) for data in ("gowalla", "yelp2018")},
    **{f"gte-{data}": GTE(layers=3) for data in ("amazon-book", "gowalla", "last-fm", "yelp2018")},
    **{f"linear-{layers}-gowalla": LinearFilter(layers=layers) for layers in (1, 2, 3, 4)},
    "linkprop-amazon-book": LinkProp(beta=0.5, gamma=0.5, delta=0.5),
    "linkprop-last-fm": LinkProp(beta=0.67, gamma=0.67, delta=0.34),
    "pgsp-gowalla": PGSP(phi=0.7, eta=512),
    "sgfcf-gowalla": _SGFCF_GOWALLA,
    "sgfcf-shared-gowalla": replace(_SGFCF_GOWALLA, beta_low=1.3, beta_high=1.3),
}

# No settings are published for these. They are the best on a validation split of the train file.
TUNED_PRESETS: dict[str, Method] = {
    "bspm-euler-gowalla": replace(_BSPM_GOWALLA, solver="euler", time=0.8),
    "linkprop-gowalla": LinkProp(beta=0.67, gamma=0.5, delta=0.34),
    "linkprop-multi-gowalla": LinkProp(beta=0.67, gamma=0.5, delta=0.34, rounds=3, alpha=0.5, share=0.1),
    "linkprop-multi-yelp2018": LinkProp(beta=0.67, gamma=0.5, delta=0.5, rounds=3, alpha=0.5, share=0.05),
    "linkprop-yelp2018": LinkProp(beta=0.67, gamma=0.5, delta=0.5),
    "pgsp-yelp2018": PGSP(phi=0.2, eta=1024),
    "sgfcf-yelp2018": SGFCF(eta=650, epsilon=0.34, alpha=0, gamma=1.6, beta_low=0.3, beta_high=1.0),
}

PRESETS = dict(sorted((PUBLISHED_PRESETS | TUNED_PRESETS).items()))


def preset(name: str) -> Method:
    """Return the settings for a public data set by their name, `method-dataset`, such as "chebycf-gowalla"."""
    if name not in PRESETS:
        raise SettingError(f"There is no preset {name!r}. The presets are {', '.join(PRESETS)}.")
    return PRESETS[name]


def method_named(name: str, settings: Mapping[str, Any]) -> Method:
    if name not in METHODS:
        raise SettingError(f"There is no method {name!r}. The methods are {', '.join(METHODS)}.")
    known = [field.name for field in fields(METHODS[name])]
    if stray := [setting for setting in settings if setting not in known]:
        raise SettingError(f"The method {name} has no setting {stray[0]}.")
    try:
        return METHODS[name](**settings)
    except TypeError as error:
        raise SettingError(f"The method {name} needs more settings: {error}.") from error
