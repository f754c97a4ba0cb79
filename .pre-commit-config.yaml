# The hooks run the tools of the active environment: pip install -e ".[lint]" && pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, jupyter, markdown]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(ewa_frames/|pyproject\.toml$)
        pass_filenames: false
      - id: layers
        name: import layers
        entry: lint-imports
        language: system
        files: ^(ewa_frames/|pyproject\.toml$)
        pass_filenames: false
      - id: complexity
        name: complexity
        entry: python .ci/complexity.py
        language: system
        files: ^ewa_frames/
        pass_filenames: false
