"""Puts Plotly's script in the wheel, so that users need not install the whole package for it."""

from importlib.metadata import distribution

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# It lies beside our package, where an editable install finds it too. It begins with its licence.
PACKAGE = "threeclocks_plotly"


class PlotlyScriptHook(BuildHookInterface):
    def initialize(self, version, build_data):
        script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
        build_data["force_include"][str(script)] = f"{PACKAGE}/plotly.min.js"
