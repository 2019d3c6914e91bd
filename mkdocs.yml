site_name: tinygrad-edu
strict: true
use_directory_urls: false  # so that site/index.html can be opened as a file
hooks: [docs/site.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.arithmatex: {generic: true, tex_inline_wrap: ["", ""], tex_block_wrap: ["", ""]}
  - pymdownx.superfences
  - attr_list
  - toc: {toc_depth: 3}

nav:
  - index.md
  - Course:
      - course/index.md
      - course/1-chain-rule.md
      - course/2-tensors.md
      - course/3-rnn.md
      - course/4-attention.md
      - course/5-higher-derivatives.md
      - course/6-your-own-op.md
      - course/7-programs.md
  - Labs:
      - labs.md
      - browser.md
      - teaching.md
  - How to:
      - study.md
      - transforms.md
      - numpy.md
      - debugging.md
      - plots.md
      - add-an-op.md
      - harder-ops.md
      - training.md
      - workers.md
      - pretrained.md
      - inside-models.md
      - pytorch.md
      - speed.md
  - Reference:
      - architecture.md
      - api.md
      - ops.md
      - numpy-calls.md
      - files.md
      - checks.md
      - measurements.md
      - CHANGELOG.md
      - CONTRIBUTING.md
