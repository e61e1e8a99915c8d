"""Raw tables to predictors. The recipe is saved with the model and repeated on new patients."""
