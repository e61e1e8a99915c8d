"""What a model has learned: SHAP values, importance, odds ratios and equations."""
