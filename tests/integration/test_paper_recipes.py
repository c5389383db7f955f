"""The recipes of the other papers, combinations of their methods, and multi-label data."""

import base64
import json
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from support.factories import encode_image, make_phantom_image, write_files
from support.project import ALL_STAGES, SINGLE_ARM_OVERRIDES, Project

FEW_AUDIT_IMAGES = "audit.pictures=1"
THREE_CLASSES = "ingest.classes=[Clear, Lobar, Streaks]"
DENSE_GAN = "gan={network: dense, dense_widths: [16, 32]}"
STAGES_THROUGH_CROSSVAL = ALL_STAGES[: ALL_STAGES.index("crossval") + 1]
SEARCH_SPACE_BY_RECIPE = {
    "dl-crc": "search.choices={optimiser: [adagrad], activation: [elu, tanh]}",
    "quick": "search.space.siir=[0.2, 0.5]",
}


def predict_with_champion(project, image_files):
    """Predict the encoded images with the champion's MLflow model."""
    request = pd.DataFrame({"image": [base64.b64encode(file).decode() for file in image_files]})
    return mlflow.pyfunc.load_model(project.root / "models/champion").predict(request)


def test_undersample_recipe_selects_a_checkpoint_and_applies_acceptance_criteria(tmp_path):
    overrides = [
        FEW_AUDIT_IMAGES,
        THREE_CLASSES,
        "ingest={phantom_images: 400, max_per_class: 150}",
        "search.choices={}",  # clears the recipe's choices
    ]
    project = Project.create(tmp_path, overrides, recipe="undersample")
    project.set_params("search.choices={whiten: [0, 2], augment.shear_degrees: [0, 9]}")
    project.run_stages(*ALL_STAGES)

    assert_majority_classes_are_undersampled(project)
    assert_best_checkpoint_is_selected(project)
    assert_promotion_depends_on_acceptance_criteria(project)


def assert_majority_classes_are_undersampled(project):
    training_summary = project.read_json("models/classifier/fit.json")
    split = project.read_parquet("data/split.parquet")
    rare_count = ((split["part"] == "training") & (split["label"] == "Streaks")).sum()
    image_counts = training_summary["trained_on"]
    assert image_counts["Streaks"] == rare_count
    assert image_counts["Clear"] == training_summary["settings"]["balance"]["ratio"] * rare_count
    lineage = project.read_parquet("models/candidate-record/lineage.parquet")
    assert len(lineage) == sum(image_counts.values())


def assert_best_checkpoint_is_selected(project):
    """Two draws give three checkpoints each, and the better draw is then trained once more."""
    training_summary = project.read_json("models/classifier/fit.json")
    candidates = pd.json_normalize(training_summary["candidates"])
    assert candidates["checkpoint"].tolist() == ["best loss", "best accuracy", "last"] * 3
    best_draw = candidates["draw"][candidates["merit"][:6].idxmax()]
    assert candidates["draw"][8] == best_draw
    assert training_summary["chosen"]["merit"] == candidates["scores.left_out.f1"].max()
    html = project.read_text("reports/report.html")
    assert "Test scores against training and left-out scores" in html


def assert_promotion_depends_on_acceptance_criteria(project):
    registration = project.read_json("reports/registration.json")
    assert registration["champion"] is None
    assert "It fails register.accept: train_recall is" in registration["reason"]

    project.set_params("register.accept={}")
    project.set_params("register.accept.left_out_f1=0.01")
    project.run_stages("register")
    assert project.read_json("reports/registration.json")["champion"] == 1


def test_topology_recipe_trains_each_network_once_and_prunes_the_best(tmp_path):
    overrides = [
        FEW_AUDIT_IMAGES,
        THREE_CLASSES,
        "classifier.network=topology",
        "classifier.topology={blocks: ['101', '101'], widths: [16, 16]}",
        "train.cut.tolerance=0.01",
    ]
    project = Project.create(tmp_path, overrides, recipe="topology")
    project.run_stages(*ALL_STAGES)

    (search_result,) = project.read_json("data/search.json").values()
    distinct_points = {json.dumps(trial["point"]) for trial in search_result["trials"]}
    assert len(search_result["networks"]) == len(distinct_points) < len(search_result["trials"])
    training_summary = project.read_json("models/classifier/fit.json")
    trained_blocks = training_summary["settings"]["classifier"]["topology"]["blocks"]
    assert trained_blocks == list(search_result["best"].values())
    assert training_summary["parameters"] < training_summary["cut"]["parameters"] / 2
    assert len(predict_with_champion(project, [encode_image(make_phantom_image(0))])) == 1
    html = project.read_text("reports/report.html")
    assert "Validation accuracy against model size" in html
    assert "The graph of each block" in html


@pytest.mark.parametrize(
    ("recipe", "method_overrides", "expected_hyperparameters"),
    [
        pytest.param(
            "dl-crc",
            ["classifier.network=dl_crc", DENSE_GAN],
            {"optimiser", "activation"},
            id="DL-CRC",
        ),
        pytest.param(
            "dl-crc",
            ["classifier.network=resnetv2_50", DENSE_GAN],
            {"optimiser"},
            id="DARI, ResNet50V2",
        ),
        pytest.param(
            "quick",
            ["classifier.network=dl_crc", "gan.size=7"],
            {"learning_rate", "dropout", "siir"},
            id="SMA, CNN",
        ),
        pytest.param(
            "quick",
            ["classifier.network=legacy_xception", "search.strategy=none"],
            set(),
            id="ProGAN, Xception",
        ),
        pytest.param(
            "quick",
            ["classifier.network=topology", "search={strategy: tpe, blocks: true}", DENSE_GAN],
            {"block 3"},
            id="TPE, blocks, dense GAN",
        ),
    ],
)
def test_methods_of_different_papers_can_be_combined(
    tmp_path, recipe, method_overrides, expected_hyperparameters
):
    overrides = [
        "ingest.phantom_images=400",
        "arms=[{name: mixed}]",
        "gan.per_fold=false",
        "search.iterations=1",
        "crossval.size=32",
        SEARCH_SPACE_BY_RECIPE[recipe],
        *method_overrides,
    ]
    project = Project.create(tmp_path, overrides, recipe=recipe)
    project.run_stages(*STAGES_THROUGH_CROSSVAL)

    search_result = project.read_json("data/search.json").get("mixed", {})
    assert expected_hyperparameters <= set(search_result.get("best", {}))
    (fold_run,) = project.list_runs("fold 1, seed 1")
    assert int(fold_run.data.params["injected.Streaks"]) > 0
    assert np.isfinite(fold_run.data.metrics["epoch.validation_loss"])


def write_multi_label_manifest(directory, image_count):
    """Write phantoms with a bar, a striped spot, both or neither, and return the manifest path."""
    rng = np.random.default_rng(0)
    rows = []
    for index, (has_bar, has_spot) in enumerate(rng.random((image_count, 2)) < [0.5, 0.25]):
        image = make_phantom_image(index)
        findings = []
        if has_bar:
            image[56:64, 24:104] = 255
            findings.append("Bar")
        if has_spot:
            image[24:48:2, 40:88] = 255
            findings.append("Spot")
        write_files(directory, {f"{index}.png": encode_image(image)})
        rows.append({"path": f"{index}.png", "finding": "|".join(findings) or "No Finding"})
    manifest_path = directory / "manifest.csv"
    pd.DataFrame(rows).to_csv(manifest_path, index=False)
    return manifest_path


def test_multi_label_model_is_trained_served_and_evaluated(tmp_path):
    image_count = 240
    manifest_path = write_multi_label_manifest(tmp_path / "source", image_count)
    overrides = [
        *SINGLE_ARM_OVERRIDES,
        FEW_AUDIT_IMAGES,
        "ingest={multi_label: true, labels: {No Finding: null}, max_per_class: null}",
        "arms=[{name: plain}, {name: weighted, balance: {loss: weighted}}]",
        "balance.siir=0",
        "classifier.learning_rate=0.01",
        "crossval.enabled=true",
    ]
    project = Project.create(tmp_path, overrides, source=manifest_path)
    project.run_stages(*ALL_STAGES)

    class_metrics = project.read_json("reports/metrics.json")["holdout"]["per_class"]
    assert min(metrics["auroc"] for metrics in class_metrics.values()) > 0.9
    assert "exceeds a per-class threshold" in project.read_text("reports/report.html")

    expected = project.read_parquet("models/candidate-record/holdout.parquet")
    image_files = [Path(path).read_bytes() for path in project.read_source_paths()[expected["id"]]]
    served = predict_with_champion(project, image_files)
    assert served["label"].tolist() == expected["label"].tolist()
    assert set(served["label"]) == set(expected["truth"]) == {"", "Bar", "Spot", "Bar|Spot"}
    assert served["p_Spot"].tolist() == pytest.approx(expected["p_Spot"].tolist(), abs=1e-5)

    # All of stdout must parse as JSON, even with debug logging.
    source = str(manifest_path)
    evaluation = json.loads(
        project.run("evenscan", "evaluate", source, "--json", "--verbose").stdout
    )
    assert evaluation["images"] + evaluation["left_out"]["copies"] == image_count
    summary = json.loads(project.run("evenscan", "inspect", source, "--json", "--verbose").stdout)
    assert summary["images"] == image_count
