"""The HTML report with its tables and charts, the model card and the prediction gallery."""
