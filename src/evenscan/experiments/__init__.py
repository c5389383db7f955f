"""Training of arms, and the experiments that are built on it. No paths and no MLflow.

An arm is one named configuration of the classifier and of the class-imbalance methods (`arms`).
`training_run.train_arm` trains one arm once, on `training_inputs.TrainingInputs`. In the order of
the pipeline, it is called by `hyperparameter_search`, `cross_validation` and, once `arm_selection`
has chosen the final arm, `model_selection`. `records` holds the types of their stored results.
"""
