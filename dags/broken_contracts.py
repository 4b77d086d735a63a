"""Shows broken contracts as an import error. It stands alone, since Airflow drops every DAG of a file that fails."""

from privgeo_airflow import catalogue

if problems := catalogue.read().problems:
    raise ValueError("\n".join(["These contracts have no DAG.", *problems]))
