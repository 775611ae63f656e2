"""A sweep as an Optuna study, for Optuna's plots and optuna-dashboard."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from toprung.analysis.history import History
from toprung.analysis.space import Choice, Domain, Per, Range
from toprung.trainables.errors import BadInput

# Optuna cannot reopen a trial, so one that still runs is shown as stopped where it stands.
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "running": TrialState.PRUNED}


def new_study(sign: int, name: str | None = None, storage: str | BaseStorage | None = None) -> optuna.Study:
    """Without Optuna's announcement on stderr."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.RandomSampler()
        return optuna.create_study(
            direction="maximize" if sign > 0 else "minimize", study_name=name, storage=storage, sampler=sampler
        )
    except optuna.exceptions.DuplicatedStudyError:
        raise BadInput(f'the storage already holds a study named "{name}"; pass another name=') from None
    finally:
        optuna.logging.set_verbosity(verbosity)


def leaves(domain: Domain) -> Iterator[Choice | Range]:
    if isinstance(domain, Per):
        for case in domain.cases.values():
            yield from leaves(case)
    else:
        yield domain


def distribution(domain: Domain) -> BaseDistribution:
    """One that holds every case, since Optuna's storages and plots allow a name only one."""
    ranges = [leaf for leaf in leaves(domain) if isinstance(leaf, Range)]
    values: list[Any] = [value for leaf in leaves(domain) if isinstance(leaf, Choice) for value in leaf.values]
    if not ranges:
        return CategoricalDistribution(list(dict.fromkeys(values)))
    ends = [end for leaf in ranges for end in (leaf.low, leaf.high)] + [value for value in values if value is not None]
    log = all(leaf.log for leaf in ranges) and min(ends) > 0
    if all(leaf.integer for leaf in ranges):
        return IntDistribution(int(min(ends)), int(max(ends)), log=log)
    return FloatDistribution(min(ends), max(ends), log=log)


def to_study(history: History, storage: str | BaseStorage | None, name: str | None) -> optuna.Study:
    metric = history.metric
    study = new_study(history.sign, name or history.spec["name"], storage)
    study.set_user_attr("metric", metric)
    known = {key: found for key, domain in history.space.items() if not (found := distribution(domain)).single()}
    began = datetime.fromisoformat(history.header["created"]).astimezone().replace(tzinfo=None)
    for trial in history.trials:
        if trial.stage != "search" or not trial.epochs:
            continue
        state = _STATES.get(trial.state, TrialState.FAIL)
        params = {key: value for key, value in trial.config.items() if key in known and value is not None}
        frozen = optuna.trial.create_trial(
            state=state,
            value=None if state is TrialState.FAIL else history.kept(trial)[metric],
            params=params,
            distributions={key: known[key] for key in params},
            intermediate_values={row["epoch"]: row[metric] for row in trial.epochs if row[metric] is not None},
            user_attrs={"trial": trial.id, "state": trial.state, "seconds": trial.seconds},
        )
        first, last = trial.epochs[0], trial.epochs[-1]
        frozen.datetime_start = began + timedelta(seconds=first["clock"] - first["seconds"])
        frozen.datetime_complete = began + timedelta(seconds=max(first["clock"], last["clock"]))
        study.add_trial(frozen)
    return study
