"""The MLflow pyfunc adapter. Bundled in model packages, so its imports are relative."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import TEMPORARILY_UNAVAILABLE
from mlflow.telemetry import set_telemetry_client

from ..errors import UserError
from ..imaging.memory import configure_image_allocator
from ..imaging.types import ImageArray
from ..imaging.validation import check_file_size
from ..inference.predictor import Predictor

IMAGE_COLUMN = "image"
EXPLAIN_PARAMETER = "explain"
MAX_IMAGES_PER_REQUEST = 256
MAX_BASE64_PADDING = 2


class ServedModel:
    """Answers MLflow requests whose `image` column holds base64-encoded image files."""

    def __init__(self, predictor: Predictor):
        self._predictor = predictor

    def predict(self, request: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return one row per image, with a heatmap if `params["explain"]` is true.

        Raises:
            MlflowException: If the request has too many rows or a row cannot be decoded (HTTP 400),
                or if there is too little memory to decode a row (HTTP 503).
        """
        if len(request) > MAX_IMAGES_PER_REQUEST:
            raise _build_row_error(
                MAX_IMAGES_PER_REQUEST,
                f"past the limit of {MAX_IMAGES_PER_REQUEST} images per request. "
                f"Split these {len(request):,} images into several requests",
            )
        images = [
            self._decode_row(row_index, base64_text)
            for row_index, base64_text in enumerate(request[IMAGE_COLUMN].tolist())
        ]
        if not images:
            return pd.DataFrame({column: [] for column in self._predictor.metadata.output_columns})
        explain = bool(params and params.get(EXPLAIN_PARAMETER))
        return pd.DataFrame(self._predictor.predict(images, explain))

    def _decode_row(self, row_index: int, base64_text: str) -> ImageArray:
        try:
            unwrapped_text = "".join(base64_text.split())  # the `base64` command wraps its lines
            min_file_size = len(unwrapped_text) * 3 // 4 - MAX_BASE64_PADDING
            check_file_size(min_file_size)
            return self._predictor.decode_image(base64.b64decode(unwrapped_text, validate=True))
        except MemoryError:
            raise _build_memory_error(row_index) from None
        except UserError as error:
            reason = str(error)
        except (AttributeError, TypeError, ValueError):  # a missing value, or invalid base64
            reason = "not base64 text"
        raise _build_row_error(row_index, reason)


def _build_row_error(row_index: int, reason: str) -> MlflowException:
    """Build the only kind of error that MLflow returns as HTTP 400 with its message."""
    message = f"Row {row_index} of `{IMAGE_COLUMN}`: {reason}."
    error: MlflowException = MlflowException.invalid_parameter_value(message)
    return error


def _build_memory_error(row_index: int) -> MlflowException:
    message = (
        f"Row {row_index} of `{IMAGE_COLUMN}`: the server has too little memory to decode it. "
        "Retry, downscale the image, or raise the server's memory limit."
    )
    return MlflowException(message, TEMPORARILY_UNAVAILABLE)


def _load_pyfunc(data_path: str) -> ServedModel:
    """Load the model from a package's data directory. MLflow calls this function by name."""
    # A server imports MLflow, which creates its telemetry client, before the root module of this
    # package sets the opt-out variables. This call reads them again and removes the client.
    set_telemetry_client()
    configure_image_allocator()
    return ServedModel(Predictor(Path(data_path)))
