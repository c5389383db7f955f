import numpy as np
import pytest

from evenscan.evaluation.ood_fitting import fit_ood_detector
from evenscan.inference.ood_detector import OodDetector, compute_gradient_descriptor
from support.factories import make_phantom_image

IMAGE_COUNT = 200
CHANNEL_COUNT = 40
LATENT_SIZE = 4
PROJECTION = np.random.default_rng(0).random((LATENT_SIZE, CHANNEL_COUNT))


def make_features(seed):
    """Return features that lie close to a low-dimensional subspace."""
    rng = np.random.default_rng(seed)
    signal = rng.random((IMAGE_COUNT, LATENT_SIZE)) @ PROJECTION
    return signal + 0.05 * rng.random((IMAGE_COUNT, CHANNEL_COUNT))


def make_images(first_seed):
    seeds = range(first_seed, first_seed + IMAGE_COUNT)
    return np.stack([make_phantom_image(seed) for seed in seeds])


def compute_descriptors(images):
    return np.array([compute_gradient_descriptor(np.ascontiguousarray(image)) for image in images])


@pytest.fixture(scope="module")
def detector_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("ood") / "novelty.npz"
    validation_descriptors = compute_descriptors(make_images(IMAGE_COUNT))
    detector = fit_ood_detector(
        make_images(0), make_features(1), make_features(2), validation_descriptors
    )
    detector.save(path)
    return path


@pytest.fixture(scope="module")
def detector(detector_path):
    return OodDetector.load(detector_path)


@pytest.fixture(scope="module")
def unseen_images():
    return make_images(2 * IMAGE_COUNT)


def test_in_distribution_images_are_rarely_flagged(detector, unseen_images):
    ood_mask = detector.is_out_of_distribution(make_features(3), compute_descriptors(unseen_images))
    assert ood_mask.mean() <= 0.04


def test_features_outside_the_training_subspace_are_flagged(detector, unseen_images):
    random_features = np.random.default_rng(4).random((IMAGE_COUNT, CHANNEL_COUNT))
    descriptors = compute_descriptors(unseen_images)
    assert detector.is_out_of_distribution(random_features, descriptors).all()


@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(lambda images: images[:, ::-1], id="upside down"),
        pytest.param(lambda images: np.rot90(images, axes=(1, 2)), id="rotated"),
        pytest.param(np.invert, id="inverted"),
        pytest.param(lambda images: np.full_like(images, 90), id="blank"),
    ],
)
def test_transformed_images_are_flagged_despite_normal_features(detector, unseen_images, transform):
    descriptors = compute_descriptors(transform(unseen_images))
    assert detector.is_out_of_distribution(make_features(3), descriptors).all()


def test_file_has_the_keys_of_format_1(detector_path):
    with np.load(detector_path) as arrays:
        assert list(arrays) == ["centre", "axes", "shares", "turned", "limits"]
