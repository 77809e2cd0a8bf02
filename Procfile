release: python -m webapp migrate
web: python -m webapp serve --host 0.0.0.0
worker: python -m webapp worker
