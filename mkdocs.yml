# `make docs` builds this. The hooks gather the pages, and take the navigation from the README.
site_name: typedtensor
site_dir: build/site
strict: true
use_directory_urls: false # so that the site also opens from disk
hooks: [scripts/manual/pages.py]
watch: [README.md, examples, typedtensor]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # these would come from the network
  features: [content.code.copy, navigation.top, toc.follow]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # Anchors as a git host spells them.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts.manual.reference]
            allow_inspection: false # it would import kernels that this CPU may be unable to run
            docstring_style: null # docstrings are plain Markdown
            heading_level: 1
            line_length: 80
            merge_init_into_class: true
            overloads_only: true
            separate_signature: true
            show_category_heading: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
