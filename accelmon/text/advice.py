"""Fixes that more than one command gives."""

GET_MYRIAD_RUNTIME = (
    "2022.3 was the last OpenVINO with MYRIAD. Unpack Intel's archive of it and give its script "
    "with --setupvars; or run `python3.9 -m venv ~/ov && ~/ov/bin/pip install openvino==2021.4.2` "
    "and give --python ~/ov/bin/python. To keep that choice, put `[runtime.myriad]` and "
    '`python = "~/ov/bin/python"` in config.toml.'
)
