"""Setting up and starting privgeo's Airflow, with Docker or without it."""
