"""Refusing a test set that the model was fitted on."""

import numpy as np

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events, retyped
from chebycf.errors import DataError

_ADVICE = "Fit it on the train part alone."


def refuse_leak(train: Events, test: Events, *, exclude_seen: bool) -> None:
    """Look at the events themselves, as returns may have cancelled their pairs, and a seen pair may be a repeat."""
    known, own = train.rows(), test.rows()
    own = own.renumbered(users=train.users.indices_of(test.users), items=train.items.indices_of(test.items))
    if len(own) < 2:
        return
    is_shared = (own.users >= 0) & (own.items >= 0)
    # A split nets the weights, so they are not compared.
    rows = EventRows(own.users, own.items, own.times, kinds=own.kinds)[is_shared]
    rows = retyped(rows, test.kinds, train.kinds if test.kinds else ())
    if 2 * (n_known := int(rows.are_among(known).sum())) > len(own):
        raise DataError(
            f"The model was fitted on {n_known:,} of the test set's {len(own):,} events, at the same times. {_ADVICE}"
        )
    if exclude_seen and train.report.n_cancelled and not train.targets and is_shared.all():
        tested, fitted = (part.users.astype(np.int64) * len(train.items) + part.items for part in (own, known))
        if np.isin(tested, fitted).all():
            raise DataError(f"The model was fitted on every pair of the test set. {_ADVICE}")
