"""privgeo on Airflow. Nothing here reads a record or imports a geospatial library."""
