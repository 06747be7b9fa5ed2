"""Set two stages the same small task, to see which should take the many solves to come.

Work is counted and not timed, so the choice is the same on any machine and any number of threads.
"""

import math
from collections.abc import Callable

from fastbtl.compute.arrays import Floats
from fastbtl.laplacian import tuning
from fastbtl.laplacian.iteration.cg import StoppingRule
from fastbtl.laplacian.stages.stage import Stage


def is_faster(challenger: Stage, incumbent: Stage, new_residual: Callable[[], Floats]) -> bool:
    """Tell whether the challenger cuts a residual with less work. The incumbent is stopped as soon as it has lost.

    `new_residual` makes a tiled residual of norm 1.
    """
    rule = StoppingRule(tuning.TRIAL_CUT, challenger.budget, patience=challenger.patience)
    trial = challenger.iterate(new_residual(), rule)
    if not trial.reached:
        return False
    allowed_work = tuning.TRIAL_MARGIN * trial.iterations * challenger.step_work
    allowed_steps = math.floor(allowed_work / incumbent.step_work)
    return not incumbent.iterate(new_residual(), StoppingRule(tuning.TRIAL_CUT, allowed_steps)).reached
