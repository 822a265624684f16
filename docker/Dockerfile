FROM apache/airflow:slim-3.4.1-python3.11

COPY --chown=airflow:0 pyproject.toml README.md LICENSE /opt/fsops/
COPY --chown=airflow:0 fsops /opt/fsops/fsops
COPY --chown=airflow:0 dags /opt/fsops/dags

# Naming Airflow's own version keeps pip from replacing it. A new volume takes its owner from the folder made here.
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" apache-airflow-providers-postgres==7.1.2 \
        "/opt/fsops[postgres,demo]" \
    && mkdir /opt/airflow/stack

COPY --chown=airflow:0 docker /opt/fsops/docker
