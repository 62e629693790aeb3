"""Have OpenVINO 2021.4's MYRIAD plugin boot a stick. SIGINT ends it, as it does benchmark_app."""

import signal

from openvino.inference_engine import IECore

PORT = '<port id="{}" precision="FP32"><dim>1</dim><dim>3</dim><dim>8</dim><dim>8</dim></port>'
NETWORK = f"""<net name="relu" version="10"><layers>
<layer id="0" name="x" type="Parameter" version="opset1"><data shape="1,3,8,8" element_type="f32"/>
<output>{PORT.format(0)}</output></layer>
<layer id="1" name="r" type="ReLU" version="opset1"><input>{PORT.format(0)}</input>
<output>{PORT.format(1)}</output></layer>
<layer id="2" name="y" type="Result" version="opset1"><input>{PORT.format(0)}</input></layer>
</layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
<edge from-layer="1" from-port="1" to-layer="2" to-port="0"/></edges></net>"""

signal.signal(signal.SIGINT, signal.SIG_DFL)
core = IECore()
network = core.read_network(model=NETWORK.encode(), weights=b"", init_from_buffer=True)
print("loading", flush=True)
core.load_network(network, "MYRIAD")
