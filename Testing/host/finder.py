"""The rules by which Slicer finds scripted modules in a folder that is dropped on its window."""

import ast


def module_scripts(folder, depth=1):
    if any(entry.name.endswith("__init__.py") for entry in folder.iterdir()):
        return []
    below = [each for each in sorted(folder.iterdir()) if each.is_dir()] if depth else []
    return [
        *(script for each in below for script in module_scripts(each, depth - 1)),
        *filter(_is_module, sorted(folder.glob("*.py"))),
    ]


def _is_module(script):
    """Slicer passes over a file on any error. It reads in the locale's encoding, so only ASCII is safe everywhere."""
    try:
        classes = [each for each in ast.parse(script.read_text("ascii")).body if isinstance(each, ast.ClassDef)]
        return any(
            each.name == script.stem and "ScriptedLoadableModule" in [base.id for base in each.bases]
            for each in classes
        )
    except (UnicodeDecodeError, SyntaxError, AttributeError):
        return False
