"""Sphinx's settings. `site.py` gathers the pages, and `contents.yml` orders them."""

project = html_title = "tinygrad-edu"
extensions = ["myst_parser", "sphinx_copybutton", "docs.site"]
myst_enable_extensions = ["colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_math_renderer = "mathml"
html_static_path = ["site.css", "fonts"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
