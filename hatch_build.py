"""Adds the files that `motordiag init` writes to the wheel and the source archive."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TemplateHook(BuildHookInterface):
    """Copies the template files, except for an editable install, which reads the originals."""

    def initialize(self, version, build_data):
        if version == "editable":
            return
        root = Path(self.root)
        # Importing the module would import the package's dependencies, which a build lacks.
        namespace = runpy.run_path(root / "src/motordiag/cli/template.py")
        prefix = "motordiag/template/" if self.target_name == "wheel" else ""
        for name in namespace["list_template_files"](root):
            build_data["force_include"][str(root / name)] = prefix + name
