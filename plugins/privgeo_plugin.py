"""What privgeo adds to Airflow. The package beside this file is imported, not scanned: see .airflowignore."""

from airflow.plugins_manager import AirflowPlugin

import privgeo_airflow.stage  # noqa: F401  # so that each task, which the scheduler forks, finds it loaded
from privgeo_airflow.dialogs import DialogGuard
from privgeo_airflow.page import ADDRESS, PREFIX, app
from privgeo_airflow.timetable import WindowTimetable


class PrivgeoPlugin(AirflowPlugin):
    name = "privgeo"
    timetables = [WindowTimetable]  # noqa: RUF012
    fastapi_apps = [{"app": app, "url_prefix": PREFIX, "name": "Privacy ledger"}]  # noqa: RUF012
    fastapi_root_middlewares = [{"middleware": DialogGuard, "name": "privgeo's dialogs"}]  # noqa: RUF012
    external_views = [{"name": "Ledger", "href": ADDRESS, "destination": "nav", "url_route": "ledger"}]  # noqa: RUF012
