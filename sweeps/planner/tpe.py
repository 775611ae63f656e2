"""Optuna's TPE, asked for one configuration at a time."""

import logging
import warnings
from collections.abc import Container, Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState

from toprung.analysis.history import History, Trial
from toprung.analysis.space import Choice, Range, narrow
from toprung.sweeps.planner.points import Space, Values, build, share_of, value_at
from toprung.trainables.config import Value

_WORST = -1e30

# Optuna would announce each of the studies below.
logging.getLogger(optuna.storages.InMemoryStorage.__module__).setLevel(logging.WARNING)


class _Told(optuna.storages.InMemoryStorage):
    """Shows a study the trials of the journal. `add_trials` would copy each one, at many times the cost of asking."""

    def __init__(self, trials: list[FrozenTrial]) -> None:
        super().__init__()
        self.told = trials

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return [trial for trial in self.told if states is None or trial.state in states]


def _axis(name: str, domain: Choice | Range) -> tuple[str, BaseDistribution]:
    """Ranges share one unit axis a parameter, so what one optimizer's trials say about the rate informs the others'."""
    if isinstance(domain, Range):
        return name, FloatDistribution(0, 1)
    return f"{name} in {domain.values}", CategoricalDistribution(domain.values)


class Tpe:
    """A told trial cannot be reopened, so each suggestion comes from a new study of the trials as they now stand."""

    def __init__(self, history: History, space: Space) -> None:
        self._history, self._space = history, space
        self._frozen: dict[int, tuple[tuple[TrialState, int, float], FrozenTrial]] = {}

    def _outcome(self, trial: Trial) -> tuple[TrialState, int, float]:
        if trial.state in ("diverged", "failed"):
            # TPE ignores a trial told as FAIL and would go back there; it ranks any COMPLETE above all the pruned.
            return TrialState.PRUNED, 0, _WORST
        if not trial.epochs:
            return TrialState.RUNNING, 0, _WORST
        state = TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED
        return state, len(trial.epochs), max(self._history.outlook(trial), _WORST)

    def tell(self, trial: Trial) -> FrozenTrial:
        """A trial as Optuna sees it."""
        state, step, merit = outcome = self._outcome(trial)
        if (known := self._frozen.get(trial.id)) and known[0] == outcome:
            return known[1]
        params, distributions = {}, {}
        for name, value in trial.config.items():
            if domain := narrow(self._space[name], trial.config):
                axis, distribution = _axis(name, domain)
                distributions[axis] = distribution
                params[axis] = share_of(domain, value) if isinstance(domain, Range) else value
        frozen = optuna.trial.create_trial(
            state=state,
            value=merit if state == TrialState.COMPLETE else None,
            params=params,
            distributions=distributions,
            intermediate_values={step: merit},
        )
        frozen.number = trial.id + 1  # the trial being asked for is number 0
        self._frozen[trial.id] = outcome, frozen
        return frozen

    def ask(self, trials: Sequence[Trial], seed: int) -> Values:
        told = [self.tell(trial) for trial in trials]
        self._frozen = {trial.id: self._frozen[trial.id] for trial in trials}
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=0, multivariate=True, group=True, constant_liar=True
            )
        storage = _Told(told)
        storage.create_new_study([optuna.study.StudyDirection.MAXIMIZE], "sweep")
        asked = optuna.load_study(study_name="sweep", storage=storage, sampler=sampler).ask()

        def pick(name: str, domain: Choice | Range) -> Value:
            axis, _ = _axis(name, domain)
            if isinstance(domain, Range):
                return value_at(domain, asked.suggest_float(axis, 0, 1))
            return asked.suggest_categorical(axis, domain.values)

        return build(self._space, pick)
