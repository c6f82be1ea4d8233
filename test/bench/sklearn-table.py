"""usage: sklearn-table.py TRAIN TEST LABEL logloss|rmse [CATEGORY...]

Fit scikit-learn's linear model to a CSV, with its penalty cross-validated, and print the figure.
Numbers are filled in and standardised.  Text that repeats, and each CATEGORY, is one-hot.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

train, test = (pd.read_csv(path) for path in sys.argv[1:3])
label, figure, *given = sys.argv[3:]
columns = [name for name in train if name != label and not name.startswith("Unnamed")]
numbers = [c for c in columns if c not in given and pd.api.types.is_numeric_dtype(train[c])]
categories = [c for c in columns if c not in numbers and train[c].nunique() < len(train) / 2]
prepare = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
    (OneHotEncoder(handle_unknown="ignore"), categories),
)
penalties = np.logspace(-3, 3, 13)
if figure == "rmse":
    model, grid, scoring = Ridge(), {"alpha": penalties}, "neg_mean_squared_error"
else:
    model, grid, scoring = LogisticRegression(max_iter=1000), {"C": penalties}, "neg_log_loss"
search = GridSearchCV(model, grid, scoring=scoring, cv=KFold(5, shuffle=True, random_state=0))
fitted = make_pipeline(prepare, search).fit(train, train[label])
if figure == "rmse":
    print(f"rmse\t{root_mean_squared_error(test[label], fitted.predict(test))}")
else:
    print(f"logloss\t{log_loss(test[label], fitted.predict_proba(test))}")
