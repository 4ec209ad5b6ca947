import re
import runpy
import shutil

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg


def count_plotted_values(axes):
    """Return the most distinct finite values in any line or image, or in all bars together."""
    arrays = [line.get_ydata() for line in axes.lines] + [item.get_array() for item in axes.images]
    arrays += [item.get_offsets()[:, 1] for item in axes.collections]
    arrays.append([value for bars in axes.containers for value in bars.datavalues])
    return max(len(np.unique(np.ma.masked_invalid(array).compressed())) for array in arrays)


def test_script_plots_data_in_every_figure_of_the_page(root, tmp_path, monkeypatch):
    figures, draw = [], FigureCanvasAgg.draw

    def record_figure(canvas):
        figures.append(canvas.figure)
        draw(canvas)

    monkeypatch.setattr(FigureCanvasAgg, "draw", record_figure)
    monkeypatch.chdir(tmp_path)
    shutil.copy(root / "params.yaml", tmp_path)
    runpy.run_path(str(root / "tools/signature_figures.py"), run_name="__main__")

    links = set(
        re.findall(
            r"\]\(([\w/]*signature/.+?\.png)\)", (root / "docs/signature.md").read_text("utf-8")
        )
    )
    assert links == {
        path.relative_to(tmp_path / "docs").as_posix() for path in tmp_path.rglob("*.png")
    }
    assert all((root / "docs" / link).is_file() for link in links)
    assert len(set(figures)) == len(links) > 0
    for figure in figures:
        counts = [count_plotted_values(a) for a in figure.axes if a.get_label() != "<colorbar>"]
        assert min(counts) > 2, figure.get_suptitle()
