"""A stand-in for a model package's own predictor, for the images of `encode_marked_image`."""

from dataclasses import dataclass

from evenscan.imaging.decode import read_image
from support.stub_predictor import IMAGE_SIZE, MARKER_SIZE


@dataclass(frozen=True)
class MarkerPredictor:
    """Implements `ServedPredictor`. By default it is always right.

    Attributes:
        inverts_images: Whether its decoder differs from the installed one, so that it is wrong.
        fixed_label: A label that it returns whatever the probabilities are.
        warning: The warning for every image.
    """

    inverts_images: bool = False
    fixed_label: str | None = None
    warning: str = ""

    def decode_image(self, file_content):
        image = read_image(file_content, IMAGE_SIZE)
        return 255 - image if self.inverts_images else image

    def predict(self, images):
        return [self._predict_image(image) for image in images]

    def _predict_image(self, image):
        brightness = float(image[:MARKER_SIZE, :MARKER_SIZE].mean()) / 255
        return {
            "label": self.fixed_label or ("Bright" if brightness > 0.5 else "Dark"),
            "p_Bright": brightness,
            "p_Dark": 1 - brightness,
            "warning": self.warning,
        }
