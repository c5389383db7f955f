"""The array type of decoded images."""

import numpy as np
from numpy.typing import NDArray

ImageArray = NDArray[np.uint8]
"""One grayscale image of shape (height, width), or several: (image_count, height, width)."""
