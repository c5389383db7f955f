"""The display text of a package's stored values, which the report and the model card share."""

from evenscan.export.records import ExportPrecision

# By value of `package.rule`.
OBJECTIVE_LABELS = {
    "macro_f1": "macro-F1",
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
}

PRECISION_LABELS = {
    ExportPrecision.FLOAT: "float32",
    ExportPrecision.INT8: "int8",
    ExportPrecision.INT8_WITH_FLOAT_PREFIX: "int8 with the first convolutions in float32",
}
