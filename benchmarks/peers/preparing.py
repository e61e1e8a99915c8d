"""The usual scikit-learn preparation: medians with missing flags, scaling, and one-hot categories."""

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def preparation(table, scaler=None):
    numbers = table.select_dtypes("number").columns
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median", add_indicator=True), scaler or StandardScaler()), numbers),
        (
            OneHotEncoder(drop="if_binary", handle_unknown="ignore", max_categories=31, sparse_output=False),
            table.columns.difference(numbers),
        ),
    )
