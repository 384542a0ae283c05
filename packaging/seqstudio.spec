# For PyInstaller. Run packaging/bundle.py, which draws the icon first.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import (
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
    copy_metadata,
)

root = Path(SPECPATH).parent
icon = str(root / "build" / "seqstudio.png")
sources = (file.relative_to(root).with_suffix("") for file in root.glob("seqstudio/**/*.py"))
# These import their parts by name, or read files of their own.
by_name = ("chardet", "holidays", "openTSNE", "optuna", "sacrebleu.tokenizers", "statsforecast.models")
with_files = (
    *("babel", "chardet", "docx", "holidays", "py3langid", "qtawesome", "sacrebleu", "sacremoses"),
    *("statsmodels.datasets", "unicode_rbnf"),
)

analysis = Analysis(
    [str(root / "packaging" / "launcher.py")],
    pathex=[str(root)],
    hiddenimports=[
        *(".".join(source.parts).removesuffix(".__init__") for source in sources),
        *(module for package in by_name for module in collect_submodules(package)),
    ],
    binaries=collect_dynamic_libs("ctranslate2"),
    datas=[
        (str(root / "resources"), "seqstudio/resources"),
        *(file for package in with_files for file in collect_data_files(package)),
        *copy_metadata("seqstudio", recursive=True),
    ],
    excludes=["dask", "distributed", "hypothesis", "mypy", "pytest", "tkinter", "torch", "transformers"],
)
# TensorFlow's C++ headers are for building extensions.
analysis.datas = [entry for entry in analysis.datas if "include" not in Path(entry[0]).parts[:2]]
program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    exclude_binaries=True,
    name="seqstudio",
    console=False,
    icon=None if sys.platform == "linux" else icon,
)
folder = COLLECT(program, analysis.binaries, analysis.datas, name="SeqStudio")
if sys.platform == "darwin":
    BUNDLE(folder, name="SeqStudio.app", icon=icon, bundle_identifier="org.seqstudio.SeqStudio")
