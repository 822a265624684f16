"""Real tables cut into windows, each with a model that was deployed after the first two."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from real_tables import _read
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, QuantileTransformer

# The method was developed on the first group alone. "table:column" predicts that column as a number.
TUNING = (
    *("nyc_flights", "hotel_bookings", "bank_marketing", "elec2", "beijing_air", "appliances_energy", "gas_sensor"),
    *("hotel_bookings:adr", "beijing_air:O3", "elec2:nswdemand", "seoul_bikes:label", "beijing_air:PM2.5"),
    *("appliances_energy:RH_out", "nyc_flights:wind_speed", "bird_strikes", "use_of_force", "covid_tests"),
    *("batting:label", "rodents:label", "countries:label", "storms:label"),
)
HELD_OUT = (
    *("weather_aus", "secom", "spam_corpus", "ozone", "chicago_ridership", "bike_sharing", "noaa_weather"),
    *("weather_aus:Humidity3pm", "noaa_weather:visibility", "bike_sharing:hum", "air_quality:label"),
    *("chicago_ridership:Clark_Lake", "bike_sharing:windspeed"),
)
# Held out too, and of other trades.
FURTHER = (
    *("film_ratings", "airport_weather", "counties"),
    *("incomes:label", "wages:label", "elections:label", "room_rates:label", "house_sales:label"),
)
WINDOWS, TRAINED_ON, MOST_ROWS = 8, 2, 24_000


@dataclass(frozen=True)
class Deployment:
    windows: list[pd.DataFrame]
    model: object
    numeric: bool

    @property
    def features(self) -> list[str]:
        return list(self.windows[0].columns.drop("label"))

    def steps(self):
        """Each window that has two before it that the model never saw, with those two as its reference."""
        for at in range(TRAINED_ON + 2, WINDOWS):
            yield at, pd.concat(self.windows[at - 2 : at], ignore_index=True), self.windows[at]

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return (self.model.predict if self.numeric else self.model.predict_proba)(rows[self.features])

    def score(self, rows: pd.DataFrame) -> float:
        """R², or the AUC of each class against the rest, averaged. By scikit-learn, not by fsops."""
        predicted = self.predict(rows)
        if self.numeric:
            return r2_score(rows["label"], predicted)
        truths = [(rows["label"] == name, predicted[:, at]) for at, name in enumerate(self.model.classes_)]
        areas = [roc_auc_score(truth, chances) for truth, chances in truths if 0 < truth.mean() < 1]
        return float(np.mean(areas)) if areas else np.nan

    def strongest(self, names: list[str]) -> list[str]:
        """By what the model loses on its training rows when the feature is shuffled."""
        rows = self.windows[TRAINED_ON - 1].iloc[-1500:].reset_index(drop=True)
        shuffled = rows.sample(frac=1, random_state=0).reset_index(drop=True)
        candidates = rows[names].nunique().nlargest(60).index
        return sorted(candidates, key=lambda name: self.score(rows.assign(**{name: shuffled[name]})))


def deploy(name: str, seed: int) -> Deployment:
    """The seed draws the rows. Every third seed deploys a linear model, and the others LightGBM."""
    table, _, number = name.partition(":")
    rows = _read(table).sort_values("ts", kind="stable", ignore_index=True).drop(columns="ts")
    if number:
        rows = rows if number == "label" else rows.drop(columns="label").rename(columns={number: "label"})
    rows = rows.dropna(subset="label")
    texts = rows.drop(columns="label").select_dtypes(exclude="number")
    rows = rows.assign(**texts.astype(object).map(str, na_action="ignore").astype(object))
    rows = rows.sample(min(MOST_ROWS, int(0.9 * len(rows))), random_state=seed).sort_index()
    rows.columns = rows.columns.str.replace(r"\W", "_", regex=True)
    windows = [rows.iloc[part].reset_index(drop=True) for part in np.array_split(np.arange(len(rows)), WINDOWS)]
    training = pd.concat(windows[:TRAINED_ON])
    model = _linear(bool(number)) if seed % 3 == 2 else _boosted(bool(number), seed)
    return Deployment(windows, model.fit(training.drop(columns="label"), training["label"]), bool(number))


def _boosted(numeric: bool, seed: int):
    levels = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    columns = make_column_transformer((levels, make_column_selector(dtype_exclude="number")), remainder="passthrough")
    trees = (LGBMRegressor if numeric else LGBMClassifier)(
        n_estimators=60, num_leaves=15, colsample_bytree=0.8, random_state=seed, n_jobs=1, verbose=-1
    )
    return make_pipeline(columns, trees)


def _linear(numeric: bool):
    numbers = make_pipeline(SimpleImputer(strategy="median"), QuantileTransformer(n_quantiles=50, random_state=0))
    levels = OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False)
    columns = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=levels)
    return make_pipeline(columns, Ridge() if numeric else LogisticRegression(max_iter=200))
