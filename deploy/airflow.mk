PRIVGEO_DOCKER_SOCKET ?= /var/run/docker.sock

.PHONY: up down airflow rehearse operations

up:  ## Build and start Postgres, Airflow and the task image with Docker
	$(PYTHON) -m deploy.settings .env "$(PRIVGEO_DOCKER_SOCKET)"
	docker compose --profile command build
	docker compose up --detach --wait postgres
	docker compose exec -T postgres psql --quiet -U postgres -v ON_ERROR_STOP=1 < deploy/password.sql
	docker compose up --detach --wait
	@echo "Airflow is at http://$$(docker compose port api-server 8080). Sign in as admin, with ADMIN_PASSWORD from .env."

down:  ## Stop them. The ledger, the key and the releases stay in their volumes
	docker compose --profile dask down

airflow: .venv/airflow  ## The same DAGs with no Docker
	$(BIN)/python -m deploy.local

rehearse: setup  ## Run the Dockerfile's install steps in clean virtual environments
	$(BIN)/python -m tests.orchestration.images

operations: setup  ## The long runs on Airflow, such as a release on two Celery workers
	$(BIN)/pytest --long tests/orchestration

.venv/airflow: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --constraint requirements.lock --editable ".[airflow]"
	touch $@ .venv/core
