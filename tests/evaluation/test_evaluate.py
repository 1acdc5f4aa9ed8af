import csv
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets, metrics

from stream_nb import TextClassifier, evaluate
from stream_nb.errors import InputError, SettingsError
from stream_nb.evaluation import teaching

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("experiment-*.toml"))


def one_by_one(pairs, delay=0, **settings):
    """The slow, obvious twin of an experiment."""
    model, answers = TextClassifier(**settings), []
    for i, (text, _) in enumerate(pairs):
        answers.append(model.predict_proba_one(text))
        if i >= delay:
            model.learn_one(*pairs[i - delay])
    return answers


def save(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.mark.parametrize("delay", [0, 1, 25])
@pytest.mark.parametrize("variant", ["adaptive", "bernoulli"])
def test_figures_are_scikit_learns_on_answers_given_one_by_one(
    generate, monkeypatch, variant, delay
):
    monkeypatch.setattr(teaching, "_BATCH_STEPS", 17)
    pairs = generate()
    truth = [label for _, label in pairs]
    answers = one_by_one(pairs, delay, variant=variant)
    said = [max(answer, key=answer.get, default="") for answer in answers]
    scores = [answer["spam"] if len(answer) == 2 else 0.5 for answer in answers]
    chances = [answer[y] for answer, y in zip(answers, truth, strict=True) if y in answer]
    spam = [label == "spam" for label in truth]
    false, true, _ = metrics.roc_curve(spam, scores, drop_intermediate=False)
    classes = ["ham", "spam"]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, said, labels=classes)

    found = evaluate(pairs, variant=variant, label_delay=delay, false_positive_rate=0.1)
    assert found["class_counts"] == {label: truth.count(label) for label in classes}
    assert found["error_pct"] == pytest.approx(100 - 100 * metrics.accuracy_score(truth, said))
    assert found["log_loss"] == pytest.approx(-np.log(chances).mean())
    assert found["one_minus_auc_pct"] == pytest.approx(100 - 100 * metrics.auc(false, true))
    assert found["caught_pct"] == pytest.approx(100 * true[false <= 0.1].max())
    assert found["macro_f1"] == pytest.approx(f1.mean())
    assert found["per_class"]["spam"] == pytest.approx(
        {"precision": precision[1], "recall": recall[1], "f1": f1[1]}
    )
    matrix = [[found["confusion"][a][b] for b in classes] for a in classes]
    assert matrix == metrics.confusion_matrix(truth, said, labels=classes).tolist()


def test_the_first_messages_count_and_the_log_loss_is_clipped():
    found = evaluate([("a", "x"), ("b", "y"), ("a", "y")], variant="multinomial", alpha=0)
    assert found["error_pct"] == 100
    assert found["log_loss"] == pytest.approx(-np.log(1e-15))


def test_more_classes_have_an_roc_only_for_a_named_one(generate):
    pairs = generate(labels="abc")
    assert "one_minus_auc_pct" not in evaluate(pairs).summary
    scores = [answer.get("c", 0) if len(answer) > 1 else 0.5 for answer in one_by_one(pairs)]
    area = metrics.roc_auc_score([label == "c" for _, label in pairs], scores)
    assert evaluate(pairs, positive="C")["one_minus_auc_pct"] == pytest.approx(100 - 100 * area)


def test_models_side_by_side_score_as_they_do_alone(generate):
    pairs, conditions = generate(), {"label_noise": 0.1, "labelled_share": 0.5, "shuffle": True}
    together = evaluate(pairs, compare=["complement,alpha=0.5"], **conditions)
    alone = evaluate(pairs, variant="complement", alpha=0.5, **conditions)
    assert together["models"][1] == alone["models"][0]
    assert together["models"][1]["model"] == "complement, alpha=0.5"


def test_the_baseline_scores_as_in_rivers_own_loop(generate):
    from river import feature_extraction, naive_bayes
    from river.evaluate import progressive_val_score
    from river.metrics import Accuracy

    pairs = generate()
    model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    right = progressive_val_score(pairs, model, Accuracy()).get() * (len(pairs) - 1)
    error = evaluate(pairs, baseline=True)["models"][1]["error_pct"]
    assert error == pytest.approx(100 - 100 * right / len(pairs))


@pytest.mark.parametrize(
    "condition", [{"shuffle": True}, {"label_noise": 0.3}, {"labelled_share": 0.3}]
)
def test_chance_follows_the_seed_and_not_the_batches(generate, monkeypatch, condition):
    pairs = generate()
    first, other = (evaluate(pairs, seed=seed, **condition)["log_loss"] for seed in (1, 2))
    monkeypatch.setattr(teaching, "_BATCH_STEPS", 7)
    assert evaluate(pairs, seed=1, **condition)["log_loss"] == first != other


def test_a_model_that_is_never_taught_is_always_wrong(generate):
    found = evaluate(generate(), labelled_share=0)
    assert (found["error_pct"], found["log_loss"], found["one_minus_auc_pct"]) == (100, None, 50)


def test_a_threshold_moves_the_verdicts_but_not_the_error(generate):
    plain, wary = evaluate(generate()), evaluate(generate(), threshold={"spam": 9})
    assert wary["error_pct"] == plain["error_pct"]
    assert wary["verdicts"]["confusion"]["ham"]["spam"] < plain["confusion"]["ham"]["spam"]


@pytest.mark.filterwarnings("ignore:.*sorted")
@pytest.mark.filterwarnings("ignore:every message is labelled")
def test_sorted_classes_get_a_warning_that_shuffling_ends(generate):
    pairs = sorted(generate(), key=lambda pair: pair[1])
    assert "sorted by class" in evaluate(pairs).warnings[0]
    assert evaluate(pairs, shuffle=True).warnings == []
    assert "every message" in evaluate(pairs[:50]).warnings[0]


@pytest.mark.filterwarnings("ignore:unusable records")
@pytest.mark.filterwarnings("ignore:records passed over")
def test_a_file_scores_as_its_pairs_and_what_is_left_out_is_counted(generate, tmp_path):
    pairs = generate()
    lines = [json.dumps({"text": text, "label": label}) for text, label in pairs]
    lines[-1] = lines[-1].replace("ham", "HAM").replace("spam", "SPAM")
    lines[5:5] = ["{oops", '{"text": "no label"}', '{"id": "m1", "label": "ham"}']
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    found = evaluate(tmp_path / "a.jsonl")
    assert found["models"] == evaluate(pairs)["models"]
    assert "a.jsonl:6: " in found.warnings[0]
    assert found.warnings[1].endswith(": 2")


def test_one_mbox_for_each_class_is_mixed_and_read_as_mail(generate, tmp_path):
    for text, label in generate():
        with (tmp_path / f"{label}.mbox").open("a") as box:
            box.write(f"From a\nSubject: {text}\n\n{text}\n\n")
    found = evaluate(tmp_path / "ham.mbox", tmp_path / "spam.mbox", baseline=True)
    assert (found["messages"], found["model"], found.warnings) == (400, "adaptive, mail=true", [])
    assert found["error_pct"] < 25


@pytest.mark.filterwarnings("ignore:unusable records")
def test_feature_models_read_a_table_and_pass_over_a_bad_row(tmp_path):
    iris = datasets.load_iris()
    rows = [[*x, iris.target_names[y]] for x, y in zip(iris.data, iris.target, strict=True)]
    path = save(tmp_path / "iris.csv", [[*"abcd", "kind"], *rows, [1e200, 1, 1, 1, "setosa"]])
    compare = ["multivariate-gaussian"]
    found = evaluate(path, variant="gaussian", compare=compare, baseline=True, shuffle=True)
    assert [model["error_pct"] < 20 for model in found["models"]] == [True] * 3
    assert "iris.csv:152: feature 'a'" in found.warnings[0]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_the_example_experiments_run_and_keywords_beat_them(generate, config):
    found = evaluate(generate(), config=config, seed=5)
    assert len(found["models"]) > 1
    assert found["experiment"]["seed"] == 5


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"label_dely": 1}, "did you mean label_delay"),
        ({"compare": ["multinomial,alpah=1"]}, "did you mean alpha"),
        ({"compare": ["gaussian"]}, "text and of features"),
        ({"positive": "eggs"}, "none of"),
        ({"label_noise": 2}, "label_noise"),
    ],
)
def test_bad_settings_are_named(generate, settings, problem):
    with pytest.raises(SettingsError, match=problem):
        evaluate(generate(), **settings)


def test_a_comparison_may_change_lists_and_tables(generate):
    compare = ["MULTINOMIAL,stop_words=aaa,stop-words=bbb", "threshold=spam=9"]
    _, stopped, wary = evaluate(generate(), compare=compare)["models"]
    alone = evaluate(generate(), variant="multinomial", stop_words=["aaa", "bbb"])["models"][0]
    assert stopped == alone | {"model": "multinomial, stop_words=aaa bbb"}
    assert wary["verdicts"] == evaluate(generate(), threshold={"spam": 9})["verdicts"]


@pytest.mark.parametrize("settings", [{}, {"complaints": 1.0, "autolearn": True}])
def test_the_figures_do_not_depend_on_what_the_classes_are_called(generate, settings):
    alike = evaluate(generate(labels=("team114", "team185")), **settings)  # In 16 bits of hash
    plain = evaluate(generate(labels="ab"), **settings)
    assert alike["error_pct"] == plain["error_pct"] > 0
    assert alike["verdicts"]["error_pct"] == plain["verdicts"]["error_pct"]


@pytest.mark.filterwarnings("ignore:there is no class")
def test_a_threshold_for_no_class_gets_a_warning(generate):
    assert "no class 'junk'" in evaluate(generate(), threshold={"junk": 9}).warnings[0]


@pytest.mark.filterwarnings("ignore:unusable records")
def test_a_label_outside_the_stated_classes_is_an_unusable_record(generate, tmp_path):
    path = save(tmp_path / "a.csv", [("text", "label"), *generate(), ("hello", "order-1")])
    result = evaluate(path, classes=["HAM", "spam"])
    assert (result["messages"], len(result["class_counts"])) == (400, 2)
    assert "a.csv:402: label 'order-1'" in result.warnings[0]


@pytest.mark.filterwarnings("ignore:labels that adaptive refused")
def test_a_label_that_the_model_refuses_is_a_mistake_and_a_warning(generate):
    result = evaluate([*generate(), ("hello", "eggs")], priors={"ham": 0.5, "spam": 0.5})
    assert result["per_class"]["eggs"]["recall"] == 0
    assert "refused: 1; the first because label 'eggs' has no prior" in result.warnings[0]


def test_no_labels_and_too_many_are_refused():
    with pytest.raises(InputError, match="no labelled messages"):
        evaluate([("a", None)])
    with pytest.raises(InputError, match="--label-field"):
        evaluate([("a", n) for n in range(2000)])


@pytest.mark.filterwarnings("ignore:.* are two classes")
def test_classes_that_look_alike_get_a_warning(generate):
    assert "'ham' and 'Ham.'" in evaluate([*generate(), ("hello", "Ham.")]).warnings[0]
