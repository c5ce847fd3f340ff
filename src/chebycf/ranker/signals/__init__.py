"""The ranker's signals, with one short file a family."""

from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.alike import Alike
from chebycf.ranker.signals.family import Family
from chebycf.ranker.signals.kinds import Kinds
from chebycf.ranker.signals.order import Order
from chebycf.ranker.signals.repeats import Amounts, Repeats
from chebycf.ranker.signals.taste import Taste
from chebycf.ranker.signals.together import Together
from chebycf.ranker.signals.trends import Trends

FAMILIES = Together(), Taste(), Order(), Trends(), Repeats(), Amounts(), Kinds(), Alike()


def families_for(setting: Setting) -> list[Family]:
    return [family for family in FAMILIES if family.applies(setting)]
