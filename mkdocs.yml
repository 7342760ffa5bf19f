# `make docs` builds this. The README, the other pages beside it and the API reference come from the hook.
site_name: opgraft
site_dir: build/site
strict: true
use_directory_urls: false # So that the files can be opened without a server.
hooks: [docs/_site/hooks.py]
exclude_docs: _site/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.prune, navigation.tabs]

plugins: [search, offline]

markdown_extensions:
  - attr_list
  - pymdownx.superfences
  - tables
  - toc: { permalink: true, toc_depth: 2 }

nav:
  - Start:
      - Overview: README.md
      - tutorial-fit.md
      - tutorial-operator.md
      - tutorial-mxnet.md
      - editors.md
  - NumPy and SciPy programs:
      - transforms.md
      - scipy.md
  - MXNet programs and models:
      - from-mxnet.md
      - files.md
      - onnx.md
      - onnx-import.md
      - symbols.md
      - module.md
      - mxnet-libraries.md
  - Arrays:
      - arrays.md
      - numpy.md
      - numpy-coverage.md
      - linalg.md
      - array-api.md
      - sparse.md
  - Models:
      - layers.md
      - hybridize.md
      - training.md
      - data.md
      - recurrent.md
      - probability.md
  - Operators:
      - operators.md
      - native.md
  - Running:
      - performance.md
      - concurrency.md
      - distributed.md
      - gpu.md
      - compatibility.md
      - CHANGELOG.md
  - Internals:
      - core.md
      - architecture.md
      - CONTRIBUTING.md
