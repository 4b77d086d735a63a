"""Running the stages. The command, the Python API and the containers all come through here."""
