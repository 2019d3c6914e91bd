# The manual's pages, in order. The README comes before them.
Learn:
  - course/index.md
  - course/1-chain-rule.md
  - course/2-tensors.md
  - course/3-training.md
  - course/4-rnn.md
  - course/5-attention.md
  - course/6-higher-derivatives.md
  - course/7-your-own-op.md
  - course/8-programs.md
  - course/9-compiler.md
  - course/glossary.md
  - labs.md
How-to:
  - study.md
  - debugging.md
  - transforms.md
  - numpy.md
  - add-an-op.md
  - training.md
  - own-model.md
  - pretrained.md
  - workers.md
  - pytorch.md
  - speed.md
Reference:
  - architecture.md
  - api.md
  - files.md
  - checks.md
  - measurements.md
  - CHANGELOG.md
  - CONTRIBUTING.md
