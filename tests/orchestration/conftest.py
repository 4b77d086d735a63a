import os

# Importing Airflow would otherwise set up logging, a home and a database for the whole test process.
os.environ["_AIRFLOW__AS_LIBRARY"] = "1"
