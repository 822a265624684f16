# Which flights out of New York arrive 15 minutes late or more? `fsops demo` builds the table.
name: flights
source:
  url: ${FLIGHTS_WAREHOUSE_URL:-duckdb:///../warehouse.duckdb}
  table: flights
  time: ts
  label: late
windows: {every: 1mo, label_delay: 1mo}  # as if delays were reported a month late
model:
  uri: ../model  # `fsops demo` trains it
  trained_until: "2013-04-01"
selection: {n_features: 10}
history:
  url: ${FLIGHTS_HISTORY_URL:-sqlite:///../history.db}
  samples: ${FLIGHTS_SAMPLES:-../samples}
mlflow:
  tracking_uri: ${FLIGHTS_MLFLOW_URL:-sqlite:///../mlflow.db}
  ui_url: ${FLIGHTS_MLFLOW_UI_URL:-http://127.0.0.1:5000}
