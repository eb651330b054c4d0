"""How Sphinx builds the manual as a site: `make docs`."""

import functools

import mcassess

project = "mcassess"
release = mcassess.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4  # as GitHub names them, so that a link works in both places
smartquotes = False  # what is in quotes is there to be typed

default_role = "py:obj"  # a name in backticks links to its entry, if it has one
autodoc_default_options = {
    "members": True,
    "exclude-members": "set_fit_request, set_score_request",  # which scikit-learn writes into its subclasses
}
autodoc_inherit_docstrings = False  # or procedures would list the methods that only mcassess calls
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # they are mostly `Any`, or name private modules
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]  # which allows several names on a line
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"mcassess {release}"
html_show_copyright = False
html_copy_source = False


def without_a_results_constructor(app, what, name, obj, options, signature, returns):
    """Only mcassess makes results, and their constructors list private fields."""
    if what == "class" and hasattr(obj, "to_frame"):
        return "", None
    return None


def is_listed_already(app, what, name, obj, skip, options):
    """The properties of results and truths are among their classes' `Attributes`."""
    if isinstance(obj, property | functools.cached_property):
        getter = obj.fget if isinstance(obj, property) else obj.func
        if getter.__qualname__.partition(".")[0] in mcassess.__all__:
            return True
    return None


def setup(app):
    app.connect("autodoc-process-signature", without_a_results_constructor)
    app.connect("autodoc-skip-member", is_listed_already)
