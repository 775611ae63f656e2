import random
import subprocess
import sys

import pytest

from toprung.sweeps.spec import dump, load_sweep, load_training
from toprung.trainables.errors import BadInput


def refusal(target, *sets, load=load_sweep, **options):
    with pytest.raises(BadInput) as caught:
        load(target, options, sets)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("epoch: 3", 2, 'unknown key "epoch"; did you mean "epochs"?'),
        ("num_samples: 3", 2, 'did you mean "trials"?'),
        ("epochs: 3\nepochs: 4", 3, "repeated (first at sweep.yaml:2)"),
        ("epochs: 3\nEpochs: 4", 3, "repeated"),
        ("metric: val_acuracy", 2, 'did you mean "val_accuracy"?'),
        ("metric: bleu", 2, "choose from val_accuracy, val_loss, val_macro_f1"),
        ("trials: 0", 2, "trials is 0; it must be a whole number from 1"),
        ("epochs: 0", 2, "epochs is 0"),
        ("epochs: 2.5", 2, "whole number"),
        ("epochs: true", 2, "whole number"),
        ("epochs: [3, 9]", 2, "the same for every trial"),
        ("seed: -1", 2, "from 0"),
        ("timeout: soon", 2, "30m"),
        ("timeout: 30ms", 2, "30m"),
        ("timeout: .inf", 2, "30m"),
        ("checkpoint_budget: lots", 2, "500MB"),
        ("validation: 1.5", 2, "a share between 0 and 1"),
        ("search: bayes", 2, "choose from tpe, random, grid"),
        ("model: resnet19", 2, 'did you mean "resnet18"?'),
        ("model: net.py:make", 2, "there is no file"),
        ("model: net.py", 2, "net.py:FUNCTION"),
        ("model: python:make", 2, "pass it again from Python"),
        ("model: mlp\nspace:\n  model: cnn3", 4, "repeated"),
        ("lr: 1e-3", 2, 'put it under "space"'),
        ("compare: optimiser", 2, 'did you mean "optimizer"?'),
        ("compare: lr", 2, "one list of values"),
        ("compare: schedule\nspace: {lr: 0.1}", 2, "one list of values"),
        ("compare: optimizer\ntrials: 6", 3, "too few to compare 7 values"),
        ("baseline: {optimizer: adam, momentum: 0.9}", 2, "would do nothing"),
        ("baseline: {lr: [1, 2]}", 2, "must be a number"),
        ("baseline: best", 2, "recipe, none"),
        ("search: grid\nspace: {batch_size: [32, 64]}", 2, "continuous range of lr"),
        ("search: grid\nspace:\n  lr: {low: 0.1, high: 1}", 4, "continuous range of lr"),
        ("search: grid\nspace: {lr: {low: 1, high: 2, step: 1e-9}}", 2, "limit of 100,000"),
        ("space: [lr]", 2, "a mapping"),
        ("space:\n  epochs: [1, 2]", 3, "move it to the top level"),
        ("space:\n  optimizer:\n    - sgd\n    - adamm", 5, 'unknown optimizer "adamm"; did you mean "adam"?'),
        ("space:\n  optimizer: [adam, Adam]", 3, "twice"),
        ("space:\n  optimizer: sgd, adam", 3, "[sgd, adam]"),
        ("space:\n  optimizer: []", 3, "empty choice"),
        ("space:\n  learning_rate: 0.1", 3, 'did you mean "lr"?'),
        ("space:\n  drpout: 0.1", 3, 'did you mean "dropout"?'),
        ("space:\n  dropout: 1.5", 3, "dropout is 1.5; it must be a number, at least 0 and below 1"),
        ("space:\n  dropout:\n    low: 0\n    high: 1.5", 5, "high of dropout is 1.5"),
        ("space:\n  dropout: 0,5", 3, "decimals with a point"),
        ("space:\n  lr: .nan", 3, "a number"),
        ("space:\n  lr: {low: 1, high: 0.1}", 3, "swap them"),
        ("space:\n  weight_decay: {low: 0, high: 1, log: true}", 3, "raise low above 0"),
        ("space:\n  lr: {low: 0.1}", 3, "no high"),
        ("space:\n  lr: {min: 0.1, max: 1}", 3, 'did you mean "low"?'),
        ("space:\n  lr: {low: 0.1, hihg: 1}", 3, 'did you mean "high"?'),
        ("space:\n  lr: {low:0.1, high:1}", 3, "space after the colon"),
        ("space:\n  lr: {low: 0.1, high: 1, log: true, step: 0.1}", 3, "both log and step"),
        ("space:\n  lr: {low: 0.1, high: 1, step: 5}", 3, "does not fit"),
        ("space:\n  schedule: {low: 0, high: 1}", 3, "no range"),
        ("space:\n  batch_size: 12.5", 3, "whole number"),
        ("space:\n  augment: flip+crp", 3, 'did you mean "crop"?'),
        ("space:\n  optimizer: [sgd, adam]\n  lr: {sgd: 0.1, adamm: 0.1}", 4, 'did you mean "adam"?'),
        ("space:\n  optimizer: [sgd, adam]\n  lr:\n    sgd: 0.1\n    lion: 0.1", 6, "lion, which is not swept"),
        ("space:\n  optimizer: sgd\n  momentum: 0.9", 4, "momentum would do nothing"),
        ("space:\n  optimizer: [momentum, adam]\n  momentum: {adam: 0.9}", 4, "adam does not take it"),
        ("space:\n  optimizer: nesterov\n  momentum: [0, 0.9]", 4, "above 0"),
        ("space:\n  lr_floor: [0.1, 0.2]", 3, "constant does not take it"),
        ("model: logreg\nspace:\n  dropout: [0, 0.2]", 4, "logreg does not take it"),
        ("space:\n\tlr: 0.1", 3, "indent with spaces"),
        ("epochs:\u00a03\ntrials: 4", 2, "no-break space"),
        ("epochs=3\ntrials: 4", 2, '"key: value"'),
        ("space: {lr: [1, 2}", 2, "not valid YAML"),
        ("epochs: !!python/name:os.getcwd", 2, "tag"),
        ("epochs: *three", 2, "&three"),
        ("---\nepochs: 3", 3, "second document"),
        ('name: "a\\u001b[31m"', 2, r"a\x1b[31m"),
    ],
)
def test_a_fault_names_its_line_cause_and_mend(saved, text, line, words):
    message = refusal(saved(f"dataset: digits\n{text}\n"))
    assert message.startswith(f"sweep.yaml:{line}: ")
    assert words in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "the file is empty"),
        ("- digits", "a mapping"),
        ("epochs: 3", "no dataset"),
        ("dataset: fashon_mnist", 'did you mean "fashion_mnist"?'),
        ("dataset: data/train.csv", "there is no file or folder"),
        ("dataset: python:load", "pass it again from Python"),
        ("dataset: digits\nname: café".encode("latin-1"), "sweep.yaml:2: not UTF-8"),
        ("# padding\n" * 30_000, "larger than 256 KB"),
        ("[" * 100_000, "nested more than 20"),
        ("%YAML 1.3\n---\ndataset: digits", "not valid YAML"),
        (r'dataset: "C:\Users"', "not valid YAML"),
        (r'dataset: "\U99999999"', "not valid YAML"),
        (r'dataset: "\U00FFFFFF"', "not valid YAML"),
        ("dataset: digits\nspace: {batch_size: {low: 1, high: " + "9" * 400 + "}}", "far smaller"),
        ("a: &a [*a]", "names nothing complete"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "10,000 values"),
        ("dataset: digits\nepochs: " + "9" * 5000, "sweep.yaml:2"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_is_no_sweep_is_refused(saved, content, words):
    assert words in refusal(saved(content))


def test_the_command_line_is_named_as_the_place():
    assert refusal("optimizers", "dropout=1.5").startswith("--set dropout: dropout is 1.5")
    assert refusal("optimizers", "epoch=3") == '--set epoch: unknown parameter "epoch"; did you mean "epochs"?'
    assert "KEY=VALUE" in refusal("optimizers", "lr")
    assert refusal("optimizers", "lr={low: 1").startswith("--set lr: not valid YAML")
    assert refusal("optimizers", "search=grid").startswith("--set search: a grid cannot")
    assert refusal("optimizers", trials=6).startswith("--trials: trials is 6, too few")
    assert refusal("optimizers", model="mpl").startswith("--model: unknown model")
    assert refusal("optimizers", "dropout=0.2", model="logreg").startswith("--set dropout: dropout would do nothing")


def test_a_wrong_target_says_what_would_work():
    assert 'did you mean "optimizers"?' in refusal("optimisers")
    assert "toprung train fashion-mlp" in refusal("fashion-mlp")
    assert "toprung run schedules" in refusal("schedules", load=load_training)
    assert "No such file" in refusal("missing.yaml")
    assert "Is a directory" in refusal(".")


def test_train_takes_one_configuration(saved):
    assert "--set lr: lr has several values" in refusal("fashion-mlp", "lr=[0.1, 0.2]", load=load_training)
    assert "--trials: train runs one" in refusal("fashion-mlp", load=load_training, trials=4)
    assert "sweep.yaml:2: unknown" in refusal(saved("dataset: digits\nbatchsiz: 4"), load=load_training)


def test_a_damaged_file_is_read_or_refused_but_never_crashes(saved, fill):
    lines = dump(fill("optimizers", "model=[mlp, resnet18]", "pretrained=[true, false]")).splitlines()
    values = ["", "[]", "{}", "[[1]]", "[null]", "{a: b}", "{low: 1}", "{sgd: {sgd: 1}}", "{mlp: auto}", "true", "-1"]
    values += ["0", "1e999", "1e308", "9" * 400, "auto", "adam", "[1, 2]", "2024-01-01", "0x", "0o9", "_", "=", "'\\0'"]
    values += [
        "{low: 1, high: 1e308, step: 1e-308}",
        f"{{low: 1, high: {'9' * 400}}}",
        '"\\0"',
        "~nobody/x",
        "x" * 5000,
    ]
    rng, outcomes = random.Random(0), set()
    for _ in range(250):
        changed = list(lines)
        for at in rng.sample(range(len(lines)), rng.choice([1, 1, 2])):
            changed[at] = f"{lines[at].partition(':')[0]}: {rng.choice(values)}"
        try:
            fill(saved("\n".join(changed)))
            outcomes.add("read")
        except BadInput as error:
            assert str(error).startswith("sweep.yaml")
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_checking_imports_nothing_heavy_and_runs_no_model_file(saved):
    saved("import torch\nraise SystemExit(3)\ndef make(width): ...", "net.py")
    script = (
        "import sys; from toprung.sweeps.spec import load_sweep;"
        "load_sweep('optimizers', {'model': 'net.py:make'}, ['width=[1, 2]']);"
        "print(sorted({'torch', 'ray', 'optuna', 'pandas', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
