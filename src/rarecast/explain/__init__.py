"""What a model has learned, and smaller models: SHAP values, odds ratios, equations and points scores."""
