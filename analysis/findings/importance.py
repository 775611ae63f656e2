"""Which hyperparameters mattered, by Optuna's PED-ANOVA on the scores that every trial has."""

import math
import warnings

from toprung.analysis import wording
from toprung.analysis.findings import ranks
from toprung.analysis.findings.ranges import position
from toprung.analysis.findings.types import Importance
from toprung.analysis.history import History, Trial
from toprung.analysis.space import Choice, Range, label, narrow

FEWEST, MOST = 12, 400  # trials: fewer say nothing, and more add only time
GOOD = 0.33  # the share of trials that count as good
BINS = 5


def _levels(history: History, trial: Trial) -> dict[str, str]:
    """Each searched parameter's choice, or its part of its own range, so that optimizers' rates can be pooled."""
    levels = {}
    for name, value in trial.config.items():
        domain = narrow(history.space[name], trial.config)
        if isinstance(domain, Range) and domain.low < domain.high:
            levels[name] = f"part {min(BINS - 1, int(BINS * position(domain, value)))}"
        elif isinstance(domain, Choice) and len(domain.values) > 1:
            levels[name] = label(value)
    return levels


def importance(history: History, search: list[Trial]) -> Importance | None:
    epoch = ranks.common_epoch(search)
    scored = ranks.merits_at(history, search, epoch)
    finite = {value for _, value in scored if math.isfinite(value)}
    if len(scored) < FEWEST or len(finite) < 2:
        return None
    worst = min(finite) - 1
    rows = [(_levels(history, trial), max(value, worst)) for trial, value in scored[:: math.ceil(len(scored) / MOST)]]
    seen = {name: sorted({levels[name] for levels, _ in rows if name in levels}) for name in history.space}
    seen = {name: levels for name, levels in seen.items() if len(levels) > 1}
    if len(seen) < 2:
        return None

    import optuna

    from toprung.analysis.study import new_study

    study = new_study(sign=1)
    known = {name: optuna.distributions.CategoricalDistribution(levels) for name, levels in seen.items()}
    for levels, value in rows:
        params = {name: level for name, level in levels.items() if name in known}
        study.add_trial(
            optuna.trial.create_trial(value=value, params=params, distributions={n: known[n] for n in params})
        )
    with warnings.catch_warnings():
        # About a parameter that one trial alone has or lacks, which the evaluator then leaves out.
        warnings.simplefilter("ignore", UserWarning)
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=GOOD)
        shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    (first, most), (second, next_most), *_ = shares.items()
    if most == min(shares.values()):
        return None
    text = (
        f"By the scores of {wording.count(len(rows), 'trial')} at epoch {epoch}, "
        f"{first} mattered most ({most:.0%}), then {second} ({next_most:.0%})."
    )
    if epoch < history.spec["epochs"]:
        text += " Early scores understate what pays off late, such as a schedule or weight decay."
    return Importance({name: float(share) for name, share in shares.items()}, epoch, len(rows), text)
