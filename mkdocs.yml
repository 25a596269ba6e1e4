site_name: gpuoutlier
site_description: Find outliers in images, point clouds and tables, on CPUs and GPUs
use_directory_urls: false  # So that the built site also opens from disk.
exclude_docs: tools/
hooks: [docs/tools/hooks.py]
watch: [gpuoutlier]

theme:
  name: material
  font: false  # The site loads nothing from the network.
  features: [navigation.tabs, navigation.footer, content.code.copy]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/images.md
      - tutorials/clouds.md
      - tutorials/tables.md
  - How-to:
      - how-to/install.md
      - how-to/batches.md
      - how-to/large-scenes.md
      - how-to/cameras.md
      - how-to/series.md
      - how-to/regions.md
      - how-to/shapes.md
      - how-to/scans.md
      - how-to/devices.md
      - how-to/gpu-testing.md
      - how-to/migrating.md
      - how-to/adding-a-model.md
      - how-to/kernels.md
  - Reference:
      - Python:
          - reference/api/images.md
          - reference/api/points.md
          - reference/api/tables.md
          - reference/api/morphology.md
          - reference/api/other.md
      - reference/cli.md
      - reference/models.md
      - reference/rasters.md
      - reference/cloud-files.md
      - reference/table-files.md
      - reference/outputs.md
      - reference/batch.md
      - reference/environment.md
      - reference/limits.md
      - reference/figures.md
      - reference/data.md
      - reference/glossary.md
  - Methods:
      - methods/changes.md
      - methods/cameras.md
      - methods/series.md
      - methods/ransac.md
      - methods/segment.md
      - methods/scans.md
      - methods/ground.md
      - methods/normals.md
      - methods/mcd.md
      - methods/tables.md
      - methods/regression.md
