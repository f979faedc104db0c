# `make manual` builds this. Its hook brings in the pages, which stay where the repository has them.
site_name: jaxcomp
docs_dir: static
site_dir: ../../site
use_directory_urls: false
strict: true
hooks: [../../experiments/manual/hooks.py]
extra_css: [manual.css]

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette: { primary: blue grey, accent: deep orange }

markdown_extensions:
  - tables
  - toc: { permalink: true, toc_depth: 2 }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: { generic: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
              returns_multiple_items: false
              returns_named_value: false

nav:
  - Home: README.md
  - Learn:
      - docs/first-steps.md
      - docs/rules.md
      - docs/sweeps.md
      - docs/comparing.md
      - docs/glossary.md
  - Notebooks:
      - docs/notebooks/oja.md
      - docs/notebooks/lvq-study.md
      - docs/notebooks/map.md
  - Models:
      - docs/modern-lvq.md
      - docs/maps.md
      - docs/oja.md
      - docs/theory.md
      - results/README.md
  - Your own data:
      - docs/real-data.md
      - docs/estimators.md
      - docs/command-line.md
      - docs/files.md
      - docs/saving.md
      - docs/migrating.md
  - Going further:
      - docs/extending.md
      - docs/architecture.md
      - docs/devices.md
      - docs/speed.md
      - docs/limits.md
      - CHANGELOG.md
  - Reference:
      - reference/rules.md
      - reference/training-and-sweeps.md
      - reference/estimators.md
      - reference/metrics-and-maps.md
      - reference/plots.md
      - reference/files.md
      - reference/theory.md
